#include "runtime/course/op_times.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"

namespace podemu {
namespace {

// By label, and whether it is a wait.
using Totals = std::map<std::pair<std::string, bool>, double>;

// A collective that XLA has put in bears the name of the op that needs it.
std::string label_of(const Step& step) {
  if (!step.communicates()) return step.label;
  return fmt::format("{} of {}", name(step.schedule->collective().kind), step.label);
}

void add_times(const StageUse& use, Totals& totals) {
  const std::vector<Step>& steps = use.stage->step().steps;
  StepPricer& pricer = use.stage->pricer();
  const std::vector<Picoseconds> ends = pricer.steady_ends(*pricer.fabric({}));
  Picoseconds core;
  const auto charge = [&](int step) {
    if (ends[step] <= core) return;
    totals[{label_of(steps[step]), steps[step].frees_tensor_cores()}] +=
        to_seconds(ends[step] - core) * use.calls;
    core = ends[step];
  };
  const auto await = [&](std::vector<int> awaited) {
    std::ranges::sort(awaited, {}, [&](int step) { return ends[step]; });
    std::ranges::for_each(awaited, charge);
  };
  const auto all = std::views::iota(0, static_cast<int>(steps.size()));
  for (const int step : all) {
    if (steps[step].frees_tensor_cores()) continue;
    await(steps[step].awaits);
    charge(step);
  }
  await(all | std::ranges::to<std::vector>());
}

}  // namespace

std::vector<OpTotal> slowest_ops(const std::vector<StageUse>& uses, std::vector<OpTotal> ops) {
  constexpr int64_t kListed = 50;
  Totals totals;
  for (const StageUse& use : uses) add_times(use, totals);
  for (const auto& [key, seconds] : totals) ops.push_back({key.first, key.second, seconds});
  std::ranges::stable_sort(ops, std::greater{}, &OpTotal::seconds);
  if (std::ssize(ops) <= kListed + 1) return ops;
  OpTotal rest{counted(std::ssize(ops) - kListed, "other")};
  for (; std::ssize(ops) > kListed; ops.pop_back()) rest.seconds += ops.back().seconds;
  ops.push_back(rest);
  return ops;
}

}  // namespace podemu
