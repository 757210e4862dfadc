#include <algorithm>
#include <ranges>

#include "runtime/hlo/importer.h"
#include "runtime/hlo/ops/counters.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

// Written out, a loop's trips fuse and overlap with each other, but take time and memory to
// compile.
constexpr double kMostUnrolled = 20'000;  // Instructions.

Session::Summary summary_of(const Site& site) {
  Session::Summary all;
  for (const int callee : site.instruction.callees)
    all.add(site.importer.session().summaries[callee]);
  return all;
}

void add_caveat(const Site& site, std::string_view text) {
  Session& session = site.importer.session();
  session.caveats.insert(fmt::format("{} {}", session.module.label_of(site.instruction), text));
}

const Value& only_pred(const Values& values) {
  if (values.size() != 1 || values[0].shape != Shape{DType::Pred, {}})
    throw BadInput("its condition must give one pred");
  return values[0];
}

void require_alike(const Values& a, const Values& b) {
  if (!std::ranges::equal(a, b, {}, &Value::shape, &Value::shape))
    throw BadInput("its computations must give arrays of its own shapes");
}

bool is_empty(const Value& x) { return x.shape.elements() == 0; }

// Were trips fused, a sum over them would keep all its terms until the end. A few trips on the
// vector unit alone, as of a random generator, gain from it.
Values unrolled(const Site& site, const Counters& loop) {
  constexpr int64_t kFewTrips = 8;
  const bool is_fenced = *loop.trips > kFewTrips || summary_of(site).multiplies;
  Values carried = site.arrays();
  for (int64_t trip = 1; trip <= *loop.trips; ++trip) {
    const Values next = site.importer.call(site.callee(1), {carried});
    require_alike(carried, next);
    for (const auto [array, value] : std::views::zip(carried, next)) {
      const bool is_stored = is_fenced && value.node != array.node && value.shape.elements() > 1;
      array = is_stored ? fenced(value) : value;
    }
    for (const auto& [array, counter] : loop.counters)
      carried[array] = site.builder().scalar(
          carried[array].type(), counter.first + static_cast<double>(trip) * counter.step);
  }
  return carried;
}

Values rolled(const Site& site, const Counters& loop) {
  Values carried = site.arrays();
  Values operands{only_pred(site.importer.call(site.callee(0), {carried}))};
  // Those that change come first.
  Dims order = dim_range(0, std::ssize(carried));
  const auto unchanged = std::ranges::stable_partition(
      order, [&](int64_t array) { return !loop.is_unchanged[array] && !is_empty(carried[array]); });
  const std::span changing(order.begin(), unchanged.begin());

  Importer inner(site.importer.session());
  ProgramBuilder& body = inner.builder();
  const Value goes_on = body.parameter(operands[0].shape);
  Values parameters(carried.size());
  for (const int64_t array : order) {
    parameters[array] = body.parameter(carried[array].shape);
    operands.push_back(carried[array]);
  }
  const Values next = inner.call(site.callee(1), {parameters});
  require_alike(parameters, next);
  body.update(goes_on, only_pred(inner.call(site.callee(0), {next})));
  std::vector<Shape> shapes{goes_on.shape};
  for (const int64_t array : changing) {
    body.update(parameters[array], next[array]);
    shapes.push_back(next[array].shape);
  }
  operands.push_back(site.builder().partition_id());
  site.builder().label(site.importer.session().module.label_of(site.instruction));
  const Values results = site.builder().append_many(
      op::Loop{std::make_shared<Program>(inner.finish()), loop.trips}, shapes, operands);
  for (const auto [array, result] : std::views::zip(changing, results | std::views::drop(1)))
    carried[array] = result;
  return carried;
}

Values while_loop(const Site& site) {
  const Counters loop(site);
  const auto [instructions, communicates, multiplies] = summary_of(site);
  if (loop.trips &&
      (communicates || instructions * static_cast<double>(*loop.trips) <= kMostUnrolled))
    return unrolled(site, loop);
  if (communicates)
    throw BadInput(
        "a loop with collectives needs a fixed number of trips; use scan, or fori_loop with "
        "constant bounds. pod.jit also runs a while_loop that is in no scan, cond, vmap or "
        "shard_map");
  if (!loop.trips) add_caveat(site, "loops as often as its data say, and is timed as one trip");
  return rolled(site, loop);
}

Values all_and_select(const Site& site, const Value& index) {
  add_caveat(site, "has collectives in its branches, so all of them run and are timed");
  const size_t last = site.instruction.callees.size() - 1;
  Values chosen = site.importer.call(site.callee(last), {*site.operands[last + 1]});
  for (size_t branch = 0; branch < last; ++branch) {
    const Values own = site.importer.call(site.callee(branch), {*site.operands[branch + 1]});
    require_alike(own, chosen);
    const Value is_taken = equal(index, static_cast<double>(branch));
    for (const auto [result, value] : std::views::zip(chosen, own))
      result = select(is_taken, value, result);
  }
  return chosen;
}

Values one_branch(const Site& site, const Value& index) {
  Values results;
  std::vector<Shape> shapes;
  for (const Type::Array& array : site.instruction.type.arrays) {
    results.push_back(site.builder().filled(array.shape, 0));
    if (!is_empty(results.back())) shapes.push_back(array.shape);
  }
  Values operands{index};
  std::map<int, size_t>
      numbers;  // Of the parameters, by node. Branches mostly take the same arrays.
  for (const Value& array : site.arrays() | std::views::drop(1)) {
    if (numbers.try_emplace(array.node, numbers.size()).second) operands.push_back(array);
  }
  op::Branch op;
  for (size_t branch = 0; branch < site.instruction.callees.size(); ++branch) {
    Importer inner(site.importer.session());
    Values parameters;
    for (const Value& array : operands | std::views::drop(1))
      parameters.push_back(inner.builder().parameter(array.shape));
    site.importer.session().work += std::ssize(parameters);
    Values argument;
    for (const Value& array : *site.operands[branch + 1])
      argument.push_back(parameters[numbers.at(array.node)]);
    const Values own = inner.call(site.callee(branch), {argument});
    require_alike(own, results);
    for (const Value& result : own) {
      if (!is_empty(result)) inner.builder().output(result);
    }
    op.programs.push_back(std::make_shared<Program>(inner.finish()));
  }
  if (shapes.empty()) return results;
  add_caveat(site, "is timed as its slowest branch");
  operands.push_back(site.builder().partition_id());
  const Values taken = site.builder().append_many(op, shapes, operands);
  auto next = taken.begin();
  for (Value& result : results) {
    if (!is_empty(result)) result = *next++;
  }
  return results;
}

// True takes the first branch, and an index that is out of range the last.
Values conditional(const Site& site) {
  const size_t branches = site.instruction.callees.size();
  if (branches == 0 || site.operands.size() != branches + 1 || site[0].shape.rank() != 0)
    throw BadInput("it needs a scalar, and an operand for each branch");
  const Value index = site[0].type() == DType::Pred ? 1 - convert(site[0], DType::S32)
                                                    : as_index("conditional", site[0]);
  if (const std::optional<double> known = site.importer.known(index)) {
    const size_t branch = std::min<uint64_t>(static_cast<int64_t>(*known), branches - 1);
    return site.importer.call(site.callee(branch), {*site.operands[branch + 1]});
  }
  return summary_of(site).communicates ? all_and_select(site, index) : one_branch(site, index);
}

Values call(const Site& site) {
  std::vector<Values> arguments;
  arguments.reserve(site.operands.size());
  for (const Values* operand : site.operands) arguments.push_back(*operand);
  return site.importer.call(site.callee(), arguments);
}

Values callback(const Site& site) {
  add_caveat(site, "calls back into Python, and is left out");
  return {};
}

}  // namespace

Rules control_rules() {
  return {{"while", while_loop},
          {"conditional", conditional},
          {"call", call},
          {"fusion", call},
          {"a callback without results", callback}};
}

}  // namespace podemu::hlo
