#include "runtime/hlo/ops/counters.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runtime/hlo/literal.h"

namespace podemu::hlo {
namespace {

// A loop's body or condition, whose one parameter is what the loop carries.
class Reading {
 public:
  explicit Reading(const Computation& code) : code_(code) {}

  const Instruction& operand(const Instruction& of, size_t which) const {
    return code_.instructions[code_.past_copies(of.operands[which])];
  }
  const Instruction& root() const { return code_.instructions[code_.past_copies(code_.root)]; }

  // The first of the carried arrays that it is.
  std::optional<int> carried(const Instruction& it) const {
    if (it.opcode == "parameter") return 0;
    if (it.opcode != "get-tuple-element" || it.operands.size() != 1 ||
        operand(it, 0).opcode != "parameter")
      return std::nullopt;
    const std::vector<int>& ends = operand(it, 0).type.element_ends;
    const int64_t index = it.attributes.integer("index");
    if (index < 0 || index >= std::ssize(ends)) return std::nullopt;
    return index == 0 ? 0 : ends[index - 1];
  }

  static std::optional<double> constant(const Instruction& it) {
    if (it.opcode != "constant" || it.type.arrays.size() != 1 ||
        it.type.arrays[0].shape.rank() != 0)
      return std::nullopt;
    return read_literal(it.literal, it.type.arrays[0].shape).values()[0];
  }

 private:
  const Computation& code_;
};

// Small enough to be exact, and not to wrap.
bool fits(const Value& scalar, double value) {
  return std::abs(value) < 0x1p53 && Tensor::of(scalar.shape, {value}).values()[0] == value;
}

// XLA's later passes write it down: {"known_trip_count":{"n":"3"}}
std::optional<int64_t> trips_in(std::string_view config) {
  constexpr std::string_view kKey = R"("known_trip_count":{"n":")";
  if (!config.contains(kKey)) return std::nullopt;
  return std::max<int64_t>(0, Scanner(config.substr(config.find(kKey) + kKey.size())).integer());
}

std::optional<int64_t> count_trips(const Site& site, const Counters& loop) {
  const Values firsts = site.arrays();
  const Reading condition(site.callee(0));
  const Instruction& test = condition.root();
  if (test.opcode != "compare" || test.operands.size() != 2) return std::nullopt;
  const auto counter =
      loop.counters.find(condition.carried(condition.operand(test, 0)).value_or(-1));
  std::optional<double> bound = Reading::constant(condition.operand(test, 1));
  if (const auto other = condition.carried(condition.operand(test, 1));
      other && other < std::ssize(firsts) && loop.is_unchanged[*other])
    bound = site.importer.known(firsts[*other]);
  if (counter == loop.counters.end() || !bound) return std::nullopt;

  const auto [first, step] = counter->second;
  const std::string_view direction = test.attributes["direction"];
  if (step == 0 || !direction.starts_with(step > 0 ? 'L' : 'G')) return std::nullopt;
  const double steps = (*bound - first) / step;
  const double count =
      std::max(0.0, direction.ends_with('E') ? std::floor(steps) + 1 : std::ceil(steps));
  const Value& scalar = firsts[counter->first];
  return fits(scalar, first) && fits(scalar, first + count * step) ? std::optional<int64_t>(count)
                                                                   : std::nullopt;
}

}  // namespace

Counters::Counters(const Site& site) {
  const Values firsts = site.arrays();
  const Reading body(site.callee(1));
  is_unchanged.resize(firsts.size());
  size_t array = 0;
  for (size_t which = 0; body.root().opcode == "tuple" && which < body.root().operands.size();
       ++which) {
    const Instruction& next = body.operand(body.root(), which);
    const int first = static_cast<int>(std::exchange(array, array + next.type.arrays.size()));
    if (array > firsts.size()) throw BadInput("its body gives more arrays than it takes");
    if (body.carried(next) == first)
      std::fill(is_unchanged.begin() + first, is_unchanged.begin() + std::ptrdiff_t(array), true);
    if ((next.opcode != "add" && next.opcode != "subtract") || next.operands.size() != 2 ||
        array != first + 1U || body.carried(body.operand(next, 0)) != first)
      continue;
    const std::optional<double> step = Reading::constant(body.operand(next, 1));
    const std::optional<double> start = site.importer.known(firsts[first]);
    if (step && start && !is_float(firsts[first].type()) && firsts[first].shape.rank() == 0)
      counters[first] = {*start, next.opcode == "add" ? *step : -*step};
  }

  trips = trips_in(site.attributes()["backend_config"]);
  if (!trips) trips = count_trips(site, *this);
  std::erase_if(counters, [&](const auto& entry) {
    const auto [first, step] = entry.second;
    return !trips || !fits(firsts[entry.first], first) ||
           !fits(firsts[entry.first], first + static_cast<double>(*trips) * step);
  });
}

}  // namespace podemu::hlo
