#include "ici/routing/routes.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

Routes::Routes(Topology topology, DeadLinks dead, AxisOrder order)
    : topology_(std::move(topology)), dead_(std::move(dead)), order_(order) {}

void Routes::add_layer(Symmetry symmetry) {
  Layer& layer = layers_.emplace_back(Layer{std::move(symmetry)});
  layer.rows.resize(layer.symmetry.classes());
}

void Routes::enter(ChipId from, ChipId to, PathBook::Id path) {
  Layer& layer = layers_.back();
  std::vector<PathBook::Id>& row = layer.rows[layer.symmetry.class_of(from)];
  row.resize(topology_.chips(), Layer::kUnchanged);
  row[topology_.offset(from, to).value] = path;
}

void Routes::set(ChipId from, ChipId to, std::span<const Port> path, Channels channels) {
  require_route(topology_, {from, to}, path, channels);
  bool is_broken = false;
  follow(topology_, from, path,
         [&](ChipId chip, Port port) { is_broken = is_broken || dead_.contains(chip, port); });
  if (is_broken) {
    ++notes.replaced_pairs;
    return;
  }
  if (symmetry().classes() < topology_.chips()) add_layer(Symmetry::none(topology_));
  enter(from, to, paths_.add(path));
  notes.busiest_load = notes.least_load = 0;
  if (from != to) ++notes.own_pairs;
  const int64_t pairs = int64_t{topology_.chips()} * (topology_.chips() - 1);
  notes.general_pairs = std::clamp<int64_t>(pairs - notes.own_pairs, 0, notes.general_pairs);
  own_channels_.erase({from, to});
  if (!channels.empty()) own_channels_[{from, to}] = std::move(channels);
}

void require_route(const Topology& topology, ChipPair pair, std::span<const Port> path,
                   const Channels& channels) {
  const ChipId from = pair.from;
  const ChipId to = pair.to;
  if (std::min(from, to).value < 0 || std::max(from, to).value >= topology.chips())
    throw BadInput("a route must join two of the chips 0 to {}", topology.chips() - 1);
  const auto refuse = [&](const std::string& cause) {
    return BadInput("the path from chip {} ({}) to chip {} ({}) {}", from.value,
                    topology.describe(from), to.value, topology.describe(to), cause);
  };
  std::vector<ChipId> passed;
  passed.reserve(path.size() + 1);
  passed.push_back(from);
  for (const Port port : path) {
    if (port >= kLinksPerChip) throw refuse("has a port that is not from 0 to 5");
    const Link link = Link::of(passed.back(), port);
    if (!topology.has(link))
      throw refuse(fmt::format("takes {}, which has no cable", topology.describe(link)));
    passed.push_back(topology.peer(link));
  }
  if (passed.back() != to) {
    throw refuse(fmt::format("ends at {} in slice {}; mend it, or use the slice that it is for",
                             topology.describe(passed.back()), topology.name()));
  }
  if (!channels.empty() && channels.size() != path.size()) {
    throw refuse(fmt::format("has {} and {}; give a channel for each hop, or none",
                             counted(std::ssize(path), "hop"),
                             counted(std::ssize(channels), "channel")));
  }
  std::ranges::sort(passed);
  if (const auto twice = std::ranges::adjacent_find(passed); twice != passed.end())
    throw refuse(fmt::format("passes {} twice; cut out the loop", topology.describe(*twice)));
}

}  // namespace podemu
