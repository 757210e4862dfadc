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
  } else if (name == "weight-load") {
    mxu.weight_load = parse_cycles(fields[1]);
  } else if (name == "op-issue") {
    op_issue = parse_cycles(fields[1]);
  } else {
    throw BadInput(
        "'{}' is not an assumption; use fault-detection=TIME, table-load=TIME, "
        "collective-launch=TIME, weight-load=CYCLES or op-issue=CYCLES",
        setting);
  }
}

Hardware parse_generation(std::string_view name) {
  if (lowercase(name) != "v4") throw BadInput("generation '{}' is not modelled; use v4", name);
  return {};
}

}  // namespace podemu
