#pragma once

#include <condition_variable>
#include <deque>
#include <future>

#include "ocs/rpc/chips_server.h"
#include "runtime/driven/script_values.h"

namespace podemu {

// The workload of a job that gets its programs from a driver. It does nothing itself.
Workload driven_workload(const Topology& topology);

// Where the lead of such a job meets its driver. Calls go straight into the script. All else is an
// errand for the lead's own thread, once that has made every call.
class Desk final : private ChipsHandler {
 public:
  // The driver holds the lock on `alive` in its folder, and looks for `socket` there. `report`
  // gives the job's report so far. The references must outlive this.
  Desk(const Job& job, Pod& pod, std::filesystem::path drivers_folder,
       const std::filesystem::path& checkpoint_folder, std::function<Report()> report);
  ~Desk() override;

  Script& script() { return *script_; }
  ScriptValues& values() { return *values_; }

  // The rest is for the lead's thread.
  bool has_lost_driver() const;
  void note_progress(int64_t calls_done);
  // For a job that is idle and whole. It does the errands, and returns by `end`, or when a call
  // can be made, which none can before `due`.
  void attend(std::chrono::steady_clock::time_point due, std::chrono::steady_clock::time_point end);

 private:
  v1::Layouts load(const v1::LoadRequest& request) override;
  void upload(const v1::Piece& piece) override { script_->upload(piece); }
  bool call(const v1::CallRequest& request) override;
  void await_room() override;
  void wait() override {
    on_lead([] {});
  }
  std::vector<std::byte> fetch(int64_t array) override;
  v1::Reports report() override;

  bool has_room() const;
  void on_lead(std::function<void()> errand);

  Pod& pod_;
  std::filesystem::path folder_;
  std::function<Report()> report_;
  std::optional<Script> script_;
  std::optional<ScriptValues> values_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> errands_;
  int64_t calls_done_ = 0;
  bool is_closed_ = false;
  std::optional<ChipsServer> server_;  // Last, so that its threads end first.
};

}  // namespace podemu
