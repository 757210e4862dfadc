#include "runtime/course/step_pricer.h"

#include <algorithm>
#include <numeric>

#include "runtime/course/kernel_times.h"

namespace podemu {

StepPricer::StepPricer(const Hardware& hardware, const Topology& topology, const Routing& routing,
                       const Executable& executable)
    : hardware_(hardware),
      topology_(topology),
      routing_(routing),
      executable_(executable),
      kernel_times_(kernel_times(hardware, executable)) {}

std::shared_ptr<const PricedFabric> StepPricer::fabric(const LinkHealth& health) {
  constexpr size_t kFabricsKept = 8;
  const auto known = std::ranges::find(latest_, health, &PricedFabric::health);
  if (known != latest_.end()) {
    latest_.splice(latest_.begin(), latest_, known);
    return latest_.front();
  }
  PricedFabric fabric = priced(
      health, make_tables(topology_, routing_, health, hardware_.ici, executable_.schedules));
  // Each spread makes its own collective quicker, but on links that another may have wanted.
  if (!fabric.tables->spreads.empty() &&
      std::ranges::count(executable_.steps, true, &Step::communicates) > 1) {
    PricedFabric plain = priced(health, {fabric.tables->routes});
    if (steady_step_time(plain) <= steady_step_time(fabric)) fabric = std::move(plain);
  }
  fabric.tables->require_no_deadlock();
  latest_.push_front(std::make_shared<PricedFabric>(std::move(fabric)));
  if (latest_.size() > kFabricsKept) latest_.pop_back();
  return latest_.front();
}

PricedFabric StepPricer::priced(const LinkHealth& health, Tables tables) const {
  PricedFabric fabric{health, std::make_shared<Tables>(std::move(tables))};
  for (int number = 0; number < std::ssize(executable_.schedules); ++number) {
    const Schedule& schedule = *executable_.schedules[number];
    fabric.prices.push_back(
        LinkModel(hardware_.ici, health, schedule, fabric.tables->carriage(number)).price());
    fabric.claims.emplace_back(fabric.prices.back(), health, hardware_.ici,
                               schedule.collective().kind);
  }
  return fabric;
}

Picoseconds StepPricer::steady_step_time(const PricedFabric& fabric, double pace) const {
  LinkQueues queues(topology_);
  const auto compute = [&](Picoseconds work, Picoseconds ready) {
    return ready + slowed(work, pace);
  };
  return end_of_step({}, compute, [&](int step, Picoseconds ready) {
    const int number = executable_.steps[step].schedule_number;
    const Picoseconds start = queues.start(fabric.claims[number], ready);
    queues.book(fabric.claims[number], ready);
    return start + fabric.prices[number].time();
  });
}

Picoseconds StepPricer::compute_time() const {
  return std::accumulate(kernel_times_.begin(), kernel_times_.end(), Picoseconds{});
}

Picoseconds StepPricer::end_of_step(Picoseconds start, const Compute& compute,
                                    const Communicate& communicate) const {
  Picoseconds core = start;
  Picoseconds end = start;
  std::vector<Picoseconds> ends(executable_.steps.size());
  for (int index = 0; index < std::ssize(ends); ++index) {
    const Step& step = executable_.steps[index];
    Picoseconds ready = core;
    for (const int awaited : step.awaits) ready = std::max(ready, ends[awaited]);
    if (!step.communicates()) core = compute(kernel_times_[index], ready);
    ends[index] = step.communicates() ? communicate(index, ready) : core;
    end = std::max(end, ends[index]);
  }
  return end;
}

}  // namespace podemu
