#include "chip/hardware.h"

#include <fmt/ranges.h>

#include <array>
#include <map>
#include <variant>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

void read(std::string_view text, Picoseconds& time) { time = parse_duration(text); }

void read(std::string_view text, Cycles& cycles) {
  constexpr int64_t kMostCycles = 1'000'000;
  const auto count = parse_count(text);
  if (!count || *count > kMostCycles) {
    throw BadInput("'{}' is not a number of cycles from 0 to {}", text, kMostCycles);
  }
  cycles = {*count};
}

void read(std::string_view text, Bytes& size) {
  size = parse_bytes(text);
  if (size.count == 0) throw BadInput("'{}' is no bytes at all; use 1 or more", text);
}

void read(std::string_view text, BytesPerSecond& rate) {
  Bytes size;
  read(text.substr(0, text.size() - (text.ends_with("/s") ? 2 : 0)), size);
  rate = {size.count};
}

void read(std::string_view text, int64_t& count) {
  constexpr int64_t kMost = int64_t{1} << 40;
  count = parse_count(text).value_or(0);
  if (count < 1 || count > kMost) throw BadInput("'{}' is not a number from 1 to {}", text, kMost);
}

void read(std::string_view text, double& share) {
  share = parse_number(text).value_or(0);
  if (share <= 0 || share >= 1) throw BadInput("'{}' is not a share between 0 and 1", text);
}

}  // namespace

double Hardware::peak_flops() const {
  return 2.0 * static_cast<double>(cores * mxus_per_core * mxu.size * mxu.size * clock_hertz);
}

void Hardware::assume(std::string_view setting) {
  using Figure = std::variant<Picoseconds*, BytesPerSecond*, Bytes*, Cycles*, double*, int64_t*>;
  const std::map<std::string, Figure> figures{{"fault-detection", &ici.fault_detection},
                                              {"table-load", &ici.table_load},
                                              {"collective-launch", &ici.collective_launch},
                                              {"link-bandwidth", &ici.payload},
                                              {"first-hop", &ici.first_hop},
                                              {"further-hop", &ici.further_hop},
                                              {"packet-size", &ici.packet},
                                              {"weight-load", &mxu.weight_load},
                                              {"op-issue", &op_issue},
                                              {"row-issue", &row_issue},
                                              {"spmem", &sparse.spmem},
                                              {"sparse-issue", &sparse.issue},
                                              {"tile-row-issue", &sparse.row_issue},
                                              {"id-limit", &sparse.id_limit},
                                              {"pcie-bandwidth", &host.pcie},
                                              {"host-memory", &host.memory},
                                              {"hbm-size", &hbm.capacity},
                                              {"host-bandwidth", &host.bandwidth},
                                              {"host-row", &host.row},
                                              {"host-op", &host.op},
                                              {"dcn-latency", &host.dcn_latency},
                                              {"heartbeat", &control.heartbeat},
                                              {"progress-timeout", &control.progress_timeout},
                                              {"slow-below", &control.slow_below},
                                              {"mirror-move", &control.mirror_move},
                                              {"preflight", &control.preflight},
                                              {"job-start", &control.job_start},
                                              {"storage-latency", &control.storage_latency},
                                              {"storage-bandwidth", &control.storage},
                                              {"dcn-bandwidth", &control.dcn}};
  const auto fields = split(setting, '=');
  const auto figure = figures.find(fields.size() == 2 ? lowercase(fields[0]) : "");
  try {
    if (figure != figures.end())
      return std::visit([&](auto* value) { read(fields[1], *value); }, figure->second);
  } catch (const BadInput& error) {
    throw BadInput("for {}, {}", figure->first, error.what());
  }

  constexpr std::array<std::string_view, 6> kKinds{"TIME",   "SIZE/s", "SIZE",
                                                   "CYCLES", "SHARE",  "N"};
  std::vector<std::string> known;
  known.reserve(figures.size());
  for (const auto& [name, value] : figures)
    known.push_back(fmt::format("{}={}", name, kKinds[value.index()]));
  throw BadInput("'{}' is not an assumption; use one of {}", setting, fmt::join(known, ", "));
}

Hardware parse_generation(std::string_view name) {
  if (lowercase(name) != "v4") throw BadInput("generation '{}' is not modelled; use v4", name);
  return {};
}

}  // namespace podemu
