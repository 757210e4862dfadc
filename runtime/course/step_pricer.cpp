#include "runtime/course/step_pricer.h"

#include <algorithm>
#include <utility>

namespace podemu {
namespace {

// The SparseCores take the HBM bandwidth that they need, evenly over each stage, and the
// TensorCores get the rest.
class SharedHbm {
 public:
  void take(Picoseconds start, Picoseconds end, Picoseconds hbm) {
    if (hbm.count > 0) takings_.push_back({start, end, end - start - hbm});
  }

  // How long an op that starts at `start` waits for what would take `needed` alone.
  Picoseconds time_for(Picoseconds needed, Picoseconds start) const {
    Picoseconds time = start;
    for (const auto& [from, to, left] : takings_) {
      if (to <= time) continue;
      if (from >= time + needed) break;
      needed -= std::max(from, time) - time;
      time = std::max(from, time);
      const Picoseconds given{(to - time).count * left.count / (to - from).count};
      if (given > needed)
        return time - start + Picoseconds{needed.count * (to - from).count / left.count};
      needed -= given;
      time = to;
    }
    return time + needed - start;
  }

 private:
  struct Taking {
    Picoseconds from;
    Picoseconds to;
    Picoseconds left;
  };

  std::vector<Taking> takings_;  // In the order of time.
};

}  // namespace

StepPricer::StepPricer(const Hardware& hardware, const Topology& topology, const Routing& routing,
                       const Executable& executable, std::vector<IdCounts> typical)
    : hardware_(hardware),
      topology_(topology),
      routing_(routing),
      executable_(executable),
      typical_(load_of(std::move(typical))) {}

std::shared_ptr<const StepLoad> StepPricer::load_of(std::vector<IdCounts> counts) const {
  return std::make_shared<StepLoad>(hardware_, executable_, std::move(counts));
}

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

std::shared_ptr<const PricedFabric> StepPricer::fabric(
    const LinkHealth& health, const std::shared_ptr<const StepLoad>& load) {
  if (!load) return fabric(health);
  std::erase_if(repriced_, [&](const auto& known) { return known->load != load; });
  const auto known = std::ranges::find(repriced_, health, &PricedFabric::health);
  if (known != repriced_.end()) return *known;
  auto repriced = std::make_shared<PricedFabric>(*fabric(health));
  repriced->load = load;
  for (const Step& step : executable_.steps) {
    if (step.is_exchange() && step.uses_links()) price_schedule(*repriced, step.schedule_number);
  }
  return repriced_.emplace_back(std::move(repriced));
}

PricedFabric StepPricer::priced(const LinkHealth& health, Tables tables) const {
  const size_t schedules = executable_.schedules.size();
  PricedFabric fabric{health, std::make_shared<Tables>(std::move(tables)), typical_,
                      std::vector<LinkModel::Price>(schedules), std::vector<LinkClaim>(schedules)};
  std::vector<bool> is_priced(schedules);
  for (const Step& step : executable_.steps) {
    if (!step.uses_links() || is_priced[step.schedule_number]) continue;
    is_priced[step.schedule_number] = true;
    price_schedule(fabric, step.schedule_number);
  }
  return fabric;
}

void StepPricer::price_schedule(PricedFabric& fabric, int number) const {
  const Schedule& schedule = *fabric.load->schedules[number];
  fabric.prices[number] =
      LinkModel(hardware_.ici, fabric.health, schedule, fabric.tables->carriage(number)).price();
  fabric.claims[number] = {fabric.prices[number], fabric.health, hardware_.ici,
                           schedule.collective().kind};
}

Picoseconds StepPricer::steady_step_time(const PricedFabric& fabric, double pace) const {
  return std::ranges::fold_left(steady_ends(fabric, pace), Picoseconds{}, std::ranges::max);
}

std::vector<Picoseconds> StepPricer::steady_ends(const PricedFabric& fabric, double pace) const {
  LinkQueues queues(topology_);
  std::vector<Picoseconds> ends;
  const auto compute = [&](Picoseconds work, Picoseconds ready) {
    return ends.emplace_back(ready + slowed(work, pace));
  };
  const auto communicate = [&](int step, Picoseconds ready) {
    const int number = executable_.steps[step].schedule_number;
    const Picoseconds start = queues.start(fabric.claims[number], ready);
    queues.book(fabric.claims[number], ready);
    return ends.emplace_back(start + fabric.prices[number].time());
  };
  end_of_step(*fabric.load, {}, compute, communicate);
  return ends;
}

Picoseconds StepPricer::compute_time() const {
  Picoseconds time;
  for (const OpTime& op : typical_->times) time += op.total;
  return time;
}

StepPricer::StepEnd StepPricer::end_of_step(const StepLoad& load, Picoseconds start,
                                            const Compute& compute,
                                            const Communicate& communicate) const {
  Picoseconds core = start;
  Picoseconds aside = start;
  Picoseconds exchanged = start;
  SharedHbm hbm;
  StepEnd end{start};
  std::vector<Picoseconds> ends(executable_.steps.size());
  for (int index = 0; index < std::ssize(ends); ++index) {
    const Step& step = executable_.steps[index];
    const OpTime& op = load.times[index];
    Picoseconds ready = step.is_aside ? std::max(core, aside) : core;
    for (const int awaited : step.awaits) ready = std::max(ready, ends[awaited]);
    if (step.is_aside) {
      ends[index] = aside = compute(op.total, ready);
      hbm.take(ready, aside, op.hbm);
    } else if (step.communicates()) {
      ends[index] = communicate(index, ready);
    } else {
      ends[index] = core = compute(std::max(op.total, hbm.time_for(op.hbm, ready)), ready);
    }
    end.time = std::max(end.time, ends[index]);
    if (!step.is_exchange() || ends[index] <= exchanged) continue;
    end.exchanging += ends[index] - std::max(ready, std::exchange(exchanged, ends[index]));
  }
  return end;
}

}  // namespace podemu
