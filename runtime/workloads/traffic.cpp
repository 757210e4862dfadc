#include <algorithm>
#include <bit>
#include <numeric>

#include "base/errors.h"
#include "base/text.h"
#include "runtime/workloads/collective.h"
#include "runtime/workloads/test_data.h"

namespace podemu {
namespace {

// A chip's output is stretches of other chips' inputs, and then one of zeros.
struct Stretch {
  int64_t start = 0;
  int64_t source = 0;  // The number of chips, for the zeros.
  int64_t source_start = 0;
};

// Each row of the output finds its stretch by bisection, in one table of all chips' stretches. No
// row spans two. A part is done at a time, since the search needs many times the room of its
// result.
Value expected_output(const TestData& data, const std::vector<std::vector<Stretch>>& stretches,
                      int64_t elements) {
  int64_t row = elements;
  std::vector<int64_t> firsts;
  std::vector<int64_t> lasts;
  std::vector<int64_t> starts;
  std::vector<int64_t> sources;
  std::vector<int64_t> shifts;
  size_t most = 0;
  for (const std::vector<Stretch>& own : stretches) {
    firsts.push_back(std::ssize(starts));
    for (const Stretch& stretch : own) {
      row = std::gcd(row, stretch.start);
      starts.push_back(stretch.start);
      sources.push_back(stretch.source);
      shifts.push_back(stretch.source_start - stretch.start);
    }
    lasts.push_back(std::ssize(starts) - 1);
    most = std::max(most, own.size());
  }
  if (elements == 0) return data.of(data.on_this_chip(firsts), data.positions(0));

  constexpr int64_t kMostParts = 32;
  constexpr int64_t kLeastRowsInPart = 4096;
  const int64_t rows = elements / row;
  const int64_t rows_in_part = std::max(kLeastRowsInPart, ceil_div(rows, kMostParts));
  const Value last = data.on_this_chip(lasts);
  const Value all_starts = data.table(starts);
  const Value all_sources = data.table(sources);
  const Value all_shifts = data.table(shifts);
  std::vector<Value> parts;
  for (int64_t first = 0; first < rows; first += rows_in_part) {
    const Dims dims{std::min(rows_in_part, rows - first), row};
    const Value start =
        (data.positions(dims[0]) + static_cast<double>(first)) * static_cast<double>(row);
    Value found = broadcast(data.on_this_chip(firsts), {dims[0]}, {});
    for (size_t stride = std::bit_floor(most - 1); stride > 0; stride /= 2) {
      const Value further = minimum(found + static_cast<double>(stride), last);
      found = select(less_equal(gather(all_starts, further), start), further, found);
    }
    const auto along_rows = [&](const Value& each) { return broadcast(each, dims, {0}); };
    const Value position =
        along_rows(start + gather(all_shifts, found)) + broadcast(data.positions(row), dims, {1});
    parts.push_back(select(along_rows(equal(found, last)), 0,
                           data.of(along_rows(gather(all_sources, found)), position)));
  }
  return reshape(parts.size() == 1 ? parts[0] : concatenate(parts, 0), {elements});
}

}  // namespace

Workload traffic_workload(const Topology& topology, std::vector<Shipment> traffic, DType type,
                          uint64_t seed) {
  const int chips = topology.chips();
  std::ranges::sort(traffic);
  std::vector<int64_t> sent(chips);
  std::vector<int64_t> received(chips);
  std::vector<std::vector<Stretch>> stretches(chips);
  Bytes total;
  for (Shipment& shipment : traffic) {
    if (shipment.count % width(type) != 0) {
      throw BadInput(
          "chip {} sends {} bytes to chip {}, which is no whole number of {}; use --dtype u8",
          shipment.from.value, shipment.count, shipment.to.value, name(type));
    }
    total += {shipment.count};
    shipment.count /= width(type);
    int64_t& source_start = sent.at(shipment.from.value);
    int64_t& start = received.at(shipment.to.value);
    stretches[shipment.to.value].push_back({start, shipment.from.value, source_start});
    source_start += shipment.count;
    start += shipment.count;
  }
  for (int chip = 0; chip < chips; ++chip) stretches[chip].push_back({received[chip], chips});
  const Shape input{type, {std::ranges::max(sent)}};
  const std::string summary =
      fmt::format("{} between {}", to_string(total), counted(std::ssize(traffic), "pair"));

  ProgramBuilder start(chips);
  const TestData inputs(start, type, seed);
  start.output(inputs.of(start.partition_id(), inputs.positions(input.elements())));

  ProgramBuilder step(chips);
  step.label("input");
  const Value parameter = step.parameter(input);
  step.label("output");
  const Value output = all_to_all_v(parameter, std::move(traffic));
  step.output(output);

  return {.name = "all-to-all",
          .start = start.program(),
          .step = step.program(),
          .summary = summary,
          .check = checking_program(chips, output.shape, seed,
                                    [&](const TestData& data) {
                                      return expected_output(data, stretches,
                                                             output.shape.elements());
                                    }),
          .payload = Payload{std::max(input.bytes(), output.shape.bytes()), 1},
          .identity = fmt::format("uneven, {}, seed {}", to_string(input), seed)};
}

}  // namespace podemu
