#include "ocs/serve/supervisor.h"

#include <fcntl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/child.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "ocs/serve/handover.h"
#include "ocs/serve/submission.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr const char* kLock = "lock";  // It holds the id of the process that has it.
constexpr const char* kLog = "log";
constexpr const char* kReport = "report.json";

}  // namespace

struct Supervisor::Ward {
  int id = 0;
  std::string name;
  std::filesystem::path folder;  // Empty unless it was submitted.

  bool is_attached = false;
  bool is_going = false;
  std::chrono::milliseconds hang_timeout{};
};

void Supervisor::look_round(bool may_start) {
  const bool was_suspended = Clock::now() - std::exchange(last_round_, Clock::now()) > 1s;
  // First, so that the ledger has all that they said before they ended.
  std::map<int, int> statuses;
  std::erase_if(children_, [&](const auto& child) {
    const std::optional<int> status = exit_status(child.second);
    if (status) statuses[child.first] = *status;
    return status.has_value();
  });
  std::vector<Ward> wards;
  has_wards_ = !children_.empty();
  controller_.read([&](const Ledger& ledger) {
    for (const int id : ledger.live_jobs()) {
      const JobRecord& job = ledger.job(id);
      const bool is_submitted = job.facts.is_submitted();
      if (is_submitted && !job.needs_processes() && !job.is_attached()) continue;
      const v1::Enrolment& enrolment = job.facts.enrolment();
      wards.push_back({id, job.name(), is_submitted ? enrolment.folder() : "", job.is_attached(),
                       job.is_going(), enrolment.hang_timeout_milliseconds() * 1ms});
      has_wards_ = has_wards_ || (is_submitted && job.is_attached());
    }
  });
  for (const Ward& job : wards) {
    if (was_suspended) controller_.count_follower(job.id, 0);  // The silence was ours.
    const int status = statuses.contains(job.id) ? statuses[job.id] : 0;
    try {
      if (status == 0) {
        look_after(job, may_start);
      } else if (status == 2) {
        fail(job.id, complaint_in(job.folder / kLog));
      } else {
        v1::JobUpdate update;
        update.set_lost(fmt::format("its process died ({})", describe_exit(status)));
        tell(job.id, update);
      }
    } catch (const std::runtime_error& error) {
      fail(job.id, fmt::format("it cannot be started: {}", error.what()));
    }
  }
}

void Supervisor::look_after(const Ward& job, bool may_start) {
  constexpr auto kTimeToReconnect = 3s;
  constexpr auto kTimeToStart = 300s;
  const Controller::Contact contact = controller_.contact(job.id);
  const Clock::duration silence = Clock::now() - contact.last_heard;
  // A job of several processes notices a hang sooner, and restarts them itself.
  const bool hangs =
      silence > 2 * job.hang_timeout + (job.is_attached ? kTimeToReconnect : kTimeToStart);
  if (job.folder.empty()) {
    if (contact.followers == 0 && silence > kTimeToReconnect)
      fail(job.id, "its processes have gone; run it again to resume from its checkpoints");
    // It may be suspended for as long as it likes, until its chips are wanted.
    if (hangs && job.is_going) fail(job.id, "it was told to give up its chips, and did not answer");
    return;
  }
  if (children_.contains(job.id) && !hangs) return;
  const std::optional<Descriptor> lock = try_lock(job.folder / kLock);
  if (!lock) {
    pid_t holder = 0;
    if (hangs && std::ifstream(job.folder / kLock) >> holder && holder > 1) kill(holder, SIGKILL);
  } else if (children_.contains(job.id) || contact.followers > 0) {
    return;  // Its ranks are still dying.
  } else if (job.is_attached) {
    take_stock(job);
  } else if (may_start) {
    start(job, lock->number());
  }
}

void Supervisor::start(const Ward& job, int lock) {
  const Descriptor report(job.folder / kReport, O_WRONLY | O_CREAT | O_TRUNC);
  const Descriptor log(job.folder / kLog, O_WRONLY | O_CREAT | O_APPEND);
  const Handover handover{socket_, job.id, job.name, job.folder / "checkpoints", true};
  std::vector<std::string> words{own_program(), "run", job.folder / kJobFile, "--json"};
  words.insert(words.end(), flags_.begin(), flags_.end());
  const pid_t child = children_[job.id] =
      Child{words, handover.as_environment(), lock, report.number(), log.number(), true}.start();
  std::ofstream(job.folder / kLock) << child;
  controller_.count_follower(job.id, 0);  // Its silence counts from here.
}

// Of a job whose processes ended while the controller was away.
void Supervisor::take_stock(const Ward& job) {
  v1::JobUpdate update;
  const std::string report = read_file(job.folder / kReport, kGiB);
  const auto json = nlohmann::json::parse(report, nullptr, false);
  if (json.is_object()) {
    update.mutable_end()->set_report(report);
    const auto flags = json.value("replay", std::vector<std::string>());
    for (size_t i = 0; i + 1 < flags.size(); i += 2) {
      if (flags[i] == "--steps") continue;
      v1::Setting& setting = *update.mutable_end()->add_history();
      setting.set_key(flags[i].substr(2));
      setting.set_value(flags[i + 1]);
    }
  } else {
    update.set_lost("its processes ended while the controller was away");
    update.set_is_blameless(true);
  }
  tell(job.id, update);
}

void Supervisor::fail(int job, const std::string& why) {
  v1::JobUpdate update;
  update.mutable_end()->set_error(why);
  tell(job, update);
}

void Supervisor::tell(int job, v1::JobUpdate update) try {
  update.set_job(job);
  controller_.update(update);
} catch (const JobFailure& error) {
  log_line(error.what());
}

void Supervisor::wind_down() {
  controller_.wind_down();
  const Clock::time_point end = Clock::now() + 30s;
  for (look_round(false); has_wards_ && interrupts() < 2 && Clock::now() < end; look_round(false))
    std::this_thread::sleep_for(10ms);
}

}  // namespace podemu
