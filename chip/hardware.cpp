#include "chip/hardware.h"

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

Cycles parse_cycles(std::string_view text) {
  constexpr int64_t kMostCycles = 1'000'000;
  const auto count = parse_count(text);
  if (!count || *count > kMostCycles) {
    throw BadInput("'{}' is not a number of cycles from 0 to {}", text, kMostCycles);
  }
  return {*count};
}

Bytes parse_positive_size(std::string_view text) {
  if (text.ends_with("/s")) text.remove_suffix(2);
  const Bytes size = parse_bytes(text);
  if (size.count == 0) throw BadInput("'{}' is no bytes at all; use 1 or more", text);
  return size;
}

}  // namespace

double Hardware::peak_flops() const {
  return 2.0 * static_cast<double>(cores * mxus_per_core * mxu.size * mxu.size * clock_hertz);
}

void Hardware::assume(std::string_view setting) {
  const auto fields = split(setting, '=');
  const std::string name = fields.size() == 2 ? lowercase(fields[0]) : "";
  if (name == "fault-detection") {
    ici.fault_detection = parse_duration(fields[1]);
  } else if (name == "table-load") {
    ici.table_load = parse_duration(fields[1]);
  } else if (name == "collective-launch") {
    ici.collective_launch = parse_duration(fields[1]);
  } else if (name == "link-bandwidth") {
    ici.payload = {parse_positive_size(fields[1]).count};
  } else if (name == "first-hop") {
    ici.first_hop = parse_duration(fields[1]);
  } else if (name == "further-hop") {
    ici.further_hop = parse_duration(fields[1]);
  } else if (name == "packet-size") {
    ici.packet = parse_positive_size(fields[1]);
  } else if (name == "weight-load") {
    mxu.weight_load = parse_cycles(fields[1]);
  } else if (name == "op-issue") {
    op_issue = parse_cycles(fields[1]);
  } else {
    throw BadInput(
        "'{}' is not an assumption; use fault-detection=TIME, table-load=TIME, "
        "collective-launch=TIME, link-bandwidth=SIZE/s, first-hop=TIME, further-hop=TIME, "
        "packet-size=SIZE, weight-load=CYCLES or op-issue=CYCLES",
        setting);
  }
}

Hardware parse_generation(std::string_view name) {
  if (lowercase(name) != "v4") throw BadInput("generation '{}' is not modelled; use v4", name);
  return {};
}

}  // namespace podemu
