#include "runtime/driven/desk.h"

#include <algorithm>

#include "base/errors.h"
#include "chips.pb.h"
#include "runtime/program/builder.h"

namespace podemu {

Workload driven_workload(const Topology& topology) {
  const Program nothing = ProgramBuilder(topology.chips()).program();
  return {.name = "jax", .start = nothing, .step = nothing, .identity = "its driver's calls"};
}

Desk::Desk(const Job& job, Pod& pod, std::filesystem::path drivers_folder,
           const std::filesystem::path& checkpoint_folder, std::function<Report()> report)
    : pod_(pod), folder_(std::move(drivers_folder)), report_(std::move(report)) {
  pod.idle_during([&] { script_.emplace(job, checkpoint_folder / "script"); });
  values_.emplace(job, pod, checkpoint_folder, *script_);
  server_.emplace(static_cast<ChipsHandler&>(*this), folder_ / "socket");
}

Desk::~Desk() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  errands_.clear();
  changed_.notify_all();
}

bool Desk::has_lost_driver() const try {
  return try_lock(folder_ / "alive").has_value();
} catch (const std::system_error&) {
  return true;  // It has taken its folder with it.
}

void Desk::note_progress(int64_t calls_done) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(calls_done_, calls_done) != calls_done) changed_.notify_all();
}

void Desk::attend(std::chrono::steady_clock::time_point due,
                  std::chrono::steady_clock::time_point end) {
  std::unique_lock lock(mutex_);
  const auto has_calls = [&] { return script_->known() > calls_done_; };
  if (has_calls()) {
    lock.unlock();
    return pod_.idle_until(std::min(due, end));
  }
  changed_.wait_until(lock, end, [&] { return has_calls() || !errands_.empty(); });
  std::deque<std::packaged_task<void()>> taken;
  if (!has_calls()) taken.swap(errands_);
  lock.unlock();
  pod_.idle_until(std::chrono::steady_clock::now());
  for (std::packaged_task<void()>& errand : taken) errand();
}

void Desk::on_lead(std::function<void()> errand) {
  std::unique_lock lock(mutex_);
  if (is_closed_) throw LeadIsGoing();
  std::future<void> done = errands_.emplace_back(std::move(errand)).get_future();
  changed_.notify_all();
  lock.unlock();
  try {
    done.get();
  } catch (const std::future_error&) {
    throw LeadIsGoing();
  }
}

v1::Layouts Desk::load(const v1::LoadRequest& request) {
  const DriverFunction* function = nullptr;
  on_lead([&] { pod_.idle_during([&] { function = &script_->load(request, pod_.hosts()); }); });
  v1::Layouts layouts;
  for (const ArrayLayout* layout : function->parameters) layouts.add_parameters(layout->number);
  for (const ArrayLayout* layout : function->results) layouts.add_results(layout->number);
  return layouts;
}

bool Desk::has_room() const {
  constexpr int64_t kMostAhead = 32;
  return script_->known() - calls_done_ < kMostAhead;
}

bool Desk::call(const v1::CallRequest& request) {
  script_->add(request);
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
  return has_room();
}

void Desk::await_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_closed_ || has_room(); });
  if (is_closed_) throw LeadIsGoing();
}

std::vector<std::byte> Desk::fetch(int64_t array) {
  std::vector<std::byte> bytes;
  on_lead([&] { bytes = values_->fetch(array).data; });
  return bytes;
}

v1::Reports Desk::report() {
  v1::Reports reports;
  on_lead([&] {
    const Report so_far = report_();
    reports.set_json(to_json(so_far));
    reports.set_text(to_text(so_far));
  });
  return reports;
}

}  // namespace podemu
