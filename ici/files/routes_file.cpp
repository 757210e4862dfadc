#include "ici/files/routes_file.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ici/files/csv_file.h"
#include "ici/files/wiring_file.h"
#include "ici/routing/deadlock.h"
#include "ici/routing/wild_first.h"

namespace podemu {
namespace {

CsvFormat format() { return {"routes", {"source", "target", "path", "channels"}, 3}; }

Path parse_path(std::string text) {
  std::erase(text, ' ');
  Path path;
  for (size_t at = 0; at < text.size(); at += 2) {
    const std::optional<Port> port = parse_port(std::string_view(text).substr(at, 2));
    if (!port) throw BadInput("'{}' is not a path; write its hops like x+ x+ z-", excerpt(text));
    path.push_back(*port);
  }
  return path;
}

Channels parse_channels(std::string_view text) {
  constexpr int64_t kMostChannels = 64;
  Channels channels;
  for (const std::string_view word : split(text, ' ')) {
    if (word.empty()) continue;
    const int64_t channel = parse_count(word).value_or(kMostChannels);
    if (channel >= kMostChannels) {
      throw BadInput("'{}' are not channels; write one from 0 to {} for each hop, like 0 0 1",
                     excerpt(text), kMostChannels - 1);
    }
    channels.push_back(static_cast<uint8_t>(channel));
  }
  return channels;
}

class FileRouter final : public Router {
 public:
  FileRouter(const std::filesystem::path& file, const Topology& topology) {
    const ChannelRule rule(topology, dimension_order(topology, {}));
    std::vector<bool> is_listed(static_cast<size_t>(topology.chips()) * topology.chips());
    CsvFile(file, format()).for_each_row([&](const CsvFile::Cells& row) {
      const ChipPair pair{chip_in(row[0], topology), chip_in(row[1], topology)};
      const Path path = parse_path(row[2]);
      Channels channels = parse_channels(row[3]);
      require_route(topology, pair, path, channels);
      auto listed = is_listed[pair.from.value * topology.chips() + pair.to.value];
      if (listed) {
        throw BadInput("chip {} has a route to chip {} already; a pair has one", pair.from.value,
                       pair.to.value);
      }
      listed = true;
      entries_.emplace_back(pair, paths_.add(path));
      // Those that we would assign anyway need no room.
      if (!channels.empty() && channels != rule.channels(pair.from, path))
        channels_[pair] = std::move(channels);
    });
  }

  void route(Routes& routes) const override {
    // The channels that were left out above are those of the healthy order.
    const bool keeps_channels = routes.order() == dimension_order(routes.topology(), {});
    Path path;
    for (const auto& [pair, id] : entries_) {
      paths_.read(id, path);
      const auto own = keeps_channels ? channels_.find(pair) : channels_.end();
      routes.set(pair.from, pair.to, path, own == channels_.end() ? Channels() : own->second);
    }
  }

 private:
  PathBook paths_;
  std::vector<std::pair<ChipPair, PathBook::Id>> entries_;
  std::map<ChipPair, Channels> channels_;
};

}  // namespace

std::shared_ptr<const Router> read_routes(const std::filesystem::path& path,
                                          const Topology& topology) {
  return std::make_shared<FileRouter>(path, topology);
}

void write_routes(const std::filesystem::path& path, const Routes& routes) {
  const Topology& topology = routes.topology();
  const ChannelRule rule(topology, routes.order());
  CsvWriter file(path, format(), topology.name());
  Path ports;
  std::vector<std::string> hops;
  for (ChipId from; from.value < topology.chips(); ++from.value) {
    for (ChipId to; to.value < topology.chips(); ++to.value) {
      if (from == to) continue;
      routes.find(from, to, ports);
      hops.resize(ports.size());
      std::ranges::transform(ports, hops.begin(), port_in_file);
      file.row(fmt::format("{},{},{},{}", from.value, to.value, fmt::join(hops, " "),
                           fmt::join(channels_of(routes, rule, from, to), " ")));
    }
  }
  file.finish();
}

}  // namespace podemu
