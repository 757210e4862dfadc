#include "ici/files/traffic_file.h"

#include <fmt/format.h>

#include <algorithm>

#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "ici/files/csv_file.h"
#include "ici/files/wiring_file.h"

namespace podemu {
namespace {

CsvFormat format() { return {"traffic", {"source", "target", "bytes"}, 3}; }

int64_t parse_size(const std::string& cell) {
  const std::optional<int64_t> number = whole_number_in(cell);
  const int64_t size = number ? *number : parse_bytes(excerpt(cell)).count;
  if (size < 0 || size > int64_t{1} << 46)
    throw BadInput("'{}' is not a size from 0 to 64 TiB", excerpt(cell));
  return size;
}

std::vector<Shipment> read_pairs(const CsvFile& file, const Topology& topology) {
  std::vector<Shipment> shipments;
  std::vector<bool> is_listed(static_cast<size_t>(topology.chips()) * topology.chips());
  file.for_each_row([&](const CsvFile::Cells& row) {
    const Shipment shipment{chip_in(row[0], topology), chip_in(row[1], topology),
                            parse_size(row[2])};
    auto listed = is_listed[shipment.from.value * topology.chips() + shipment.to.value];
    if (listed) {
      throw BadInput("chip {} sends to chip {} in an earlier row too; give their sum in one row",
                     shipment.from.value, shipment.to.value);
    }
    listed = true;
    if (shipment.count > 0) shipments.push_back(shipment);
  });
  std::ranges::sort(shipments);
  return shipments;
}

}  // namespace

std::vector<Shipment> read_traffic(const std::filesystem::path& path, const Topology& topology) {
  const CsvFile file(path, format());
  if (file.has_header()) return read_pairs(file, topology);
  std::vector<Shipment> shipments;
  ChipId from;
  file.for_each_bare_row(topology.chips(), [&](const CsvFile::Cells& row) {
    for (ChipId to; to.value < topology.chips(); ++to.value) {
      const int64_t size = parse_size(row[to.value]);
      if (size > 0) shipments.push_back({from, to, size});
    }
    ++from.value;
  });
  if (from.value != topology.chips()) {
    throw BadInput(
        "{0} has neither the header source,target,bytes nor, for slice {1}, {2} rows of {2} sizes "
        "without labels (it has {3} such rows)",
        path.string(), topology.name(), topology.chips(), from.value);
  }
  return shipments;
}

void write_traffic(const std::filesystem::path& path, const Topology& topology,
                   const Schedule* schedule) {
  CsvWriter file(path, format(), topology.name());
  std::vector<Transfer> transfers;
  for (ChipId chip; schedule != nullptr && chip.value < topology.chips(); ++chip.value) {
    std::map<ChipId, int64_t> elements;
    for (const Phase& phase : schedule->phases()) {
      schedule->incoming(chip, phase.rounds, transfers);
      for (const Transfer& transfer : transfers) elements[transfer.from] += transfer.elements;
    }
    elements.erase(chip);
    for (const auto& [from, count] : elements)
      file.row(fmt::format("{},{},{}", from.value, chip.value,
                           count * width(schedule->collective().type)));
  }
  file.finish();
}

void write_loads(const std::filesystem::path& path, const Topology& topology,
                 const LinkBytes& bytes) {
  CsvWriter file(path, {"loads", {"chip", "port", "peer", "bytes"}}, topology.name());
  for (int index = 0; index < topology.link_slots(); ++index) {
    const Link link = Link::at(index);
    if (!topology.has(link)) continue;
    file.row(fmt::format("{},{},{},{}", link.chip.value, port_in_file(link.port()),
                         topology.peer(link).value, bytes.counts[index]));
  }
  file.finish();
}

}  // namespace podemu
