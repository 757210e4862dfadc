#include "ocs/controller.h"

#include <utility>

#include "base/errors.h"

namespace podemu {
namespace {

constexpr std::chrono::seconds kConfirmationWait{2};
constexpr int kMostFaults = 10'000;

}  // namespace

Controller::Controller(JobStatus job, FaultBook faults, bool is_series)
    : job_(std::move(job)), faults_(std::move(faults)), is_series_(is_series) {}

JobStatus Controller::status() const {
  const std::lock_guard lock(mutex_);
  JobStatus status = job_;
  status.state = stopping_ ? "stopping" : "running";
  if (stage_ != Stage::Running) status.state = stage_ == Stage::Starting ? "starting" : "finished";
  status.epoch = faults_.epoch();
  for (const FaultRecord& fault : faults_.records()) status.faults.push_back(describe(fault));
  return status;
}

FaultStatus Controller::describe(const FaultRecord& fault) const {
  return {fault.id, fault.fault.name, std::string(name(fault.state)), to_string(fault.onset),
          fault.repair ? to_string(*fault.repair) : ""};
}

std::string Controller::with_trigger(std::string_view text) const {
  if (stage_ == Stage::Finished) throw BadInput("job {} has finished", job_.name);
  if (is_series_) {
    throw BadInput(
        "job {} runs a range of sizes, each on a clock of its own; give it faults with --fault",
        job_.name);
  }
  Triggered order = parse_trigger(text);
  if (order.trigger.kind == Trigger::Kind::FromStart)
    order.trigger = Trigger::at_step(job_.progress.steps_done);
  return order.target + to_string(order.trigger);
}

FaultStatus Controller::fail(std::string_view text) {
  std::unique_lock lock(mutex_);
  if (std::ssize(faults_.records()) >= kMostFaults) {
    throw BadInput("a job takes at most {} faults; start another to go on", kMostFaults);
  }
  const std::string order = with_trigger(text);
  FaultBook proposed = faults_;
  const int id = proposed.fail(order);
  refuse_if_unwise(proposed, id);
  faults_ = proposed;
  return issue({Order::Kind::Fail, order}, id, faults_.record(id).onset, lock);
}

// Judges the fabric as it will stand once everything that is due has taken hold.
void Controller::refuse_if_unwise(const FaultBook& proposed, int id) const {
  FaultBook settled = proposed;
  const Moment now{job_.progress.steps_done, from_seconds(job_.progress.emulated_seconds)};
  while (const auto change = settled.due(now)) settled.apply(*change);
  const FaultRecord& fault = settled.record(id);
  if (fault.state != FaultState::Active || !fault.fault.kills()) return;

  for (const FaultRecord& other : settled.records()) {
    if (other.id != id && other.state == FaultState::Active && other.fault.is_like(fault.fault)) {
      throw BadInput("{} is already down, as fault {}", fault.fault.name, other.id);
    }
  }
  if (const auto cut = settled.describe_cut()) {
    throw BadInput("refused, because {}; heal a fault first", *cut);
  }
}

FaultStatus Controller::heal(std::string_view text) {
  std::unique_lock lock(mutex_);
  const int id = faults_.heal(with_trigger(text));
  const Trigger trigger = faults_.record(id).repair.value_or(Trigger{});
  return issue({Order::Kind::Heal, std::to_string(id) + to_string(trigger)}, id, trigger, lock);
}

FaultStatus Controller::issue(Order order, int id, const Trigger& trigger,
                              std::unique_lock<std::mutex>& lock) {
  const bool is_now =
      trigger.kind == Trigger::Kind::Step && trigger.moment.step <= job_.progress.steps_done;
  const FaultState wanted =
      order.kind == Order::Kind::Fail ? FaultState::Active : FaultState::Healed;
  orders_.push_back(std::move(order));
  changed_.notify_all();
  changed_.wait_for(lock, kConfirmationWait, [&] {
    return !is_now || stage_ == Stage::Finished || faults_.record(id).state >= wanted;
  });
  return describe(faults_.record(id));
}

void Controller::stop() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(stopping_, true)) orders_.push_back({Order::Kind::Stop});
  changed_.notify_all();
}

void Controller::attach() {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::Starting) throw BadInput("job {} has attached already", job_.name);
  stage_ = Stage::Running;
}

std::vector<Order> Controller::next_orders() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !orders_.empty() || stage_ == Stage::Finished; });
  return stage_ == Stage::Finished ? std::vector<Order>() : std::exchange(orders_, {});
}

void Controller::report(const JobProgress& progress, const std::vector<FaultChange>& changes) {
  const std::lock_guard lock(mutex_);
  job_.progress = progress;
  for (const FaultChange& change : changes) faults_.apply(change);
  changed_.notify_all();
}

void Controller::detach() {
  const std::lock_guard lock(mutex_);
  stage_ = Stage::Finished;
  changed_.notify_all();
}

}  // namespace podemu
