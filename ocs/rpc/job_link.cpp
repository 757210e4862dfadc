#include "ocs/rpc/job_link.h"

#include <random>

#include "ocs/rpc/job_channel.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

// An entry as it must be to fire again just as it did, or to lie still if it has not.
Entry rewound(Entry entry) {
  if (entry.is_foreign) return entry;
  if (entry.state != FaultState::Healed) entry.repair.reset();
  const bool plays = entry.has_fired() && entry.kind < Entry::Kind::Hold;
  entry.state = plays ? FaultState::Scheduled : FaultState::Cancelled;
  entry.own.reset();
  entry.is_found = false;
  return entry;
}

}  // namespace

struct JobLink::Messages {
  v1::JobUpdate next;
  v1::JobNews latest;
};

JobLink::JobLink(std::unique_ptr<JobChannel> channel)
    : channel_(std::move(channel)), messages_(std::make_unique<Messages>()) {}

JobLink::~JobLink() = default;

std::optional<JobLink::Replay> JobLink::attach(std::shared_ptr<Journal> shared,
                                               const std::optional<Moment>& checkpoint) {
  v1::JobUpdate& next = messages_->next;
  std::random_device dice;
  next.set_lead(std::uniform_int_distribution<uint64_t>(1)(dice));
  v1::JobUpdate::Attach& request = *next.mutable_attach();
  if (checkpoint) {
    request.set_step(checkpoint->step);
    request.set_time(to_exact_string(checkpoint->time));
  }
  journal_ = std::move(shared);
  Journal& journal = *journal_ = Journal(journal_->topology());
  ask();

  const v1::JobNews& news = messages_->latest;
  Replay replay{.is_known = news.has_begun()};
  if (news.restart_entry() != 0 &&
      journal.entry(news.restart_entry()).state == FaultState::Scheduled)
    replay.until_entry = news.restart_entry();
  if (!replay.is_known) return replay.until_entry != 0 ? std::optional(replay) : std::nullopt;

  replay.until_time = parse_duration(news.position().time());
  if (news.was_parked() && replay.until_entry == 0)
    replay.parked_at = news.position().progress().steps_done();
  is_replaying_ = true;
  withheld_ = journal.entries();
  for (const Entry& entry : withheld_) {
    if (entry.id != replay.until_entry) journal.amend(entry.id) = rewound(entry);
  }
  return replay;
}

void JobLink::end_replay() {
  if (!std::exchange(is_replaying_, false)) return;
  for (const Entry& known : std::exchange(withheld_, {})) {
    Entry& entry = journal_->amend(known.id);
    if (!known.has_fired() || known.kind >= Entry::Kind::Hold) {
      if (entry.state == FaultState::Cancelled) entry = known;
    } else {
      entry.physical = known.physical;
      if (!entry.is_over()) entry.repair = known.repair;
    }
  }
}

void JobLink::listen() {
  if (is_replaying_) return;
  for (v1::JobNews& news : channel_->take_news()) {
    for (const v1::Entry& wire : news.entries()) {
      if (journal_ != nullptr) journal_->adopt(from_wire(wire));
    }
    site_ = from_wire(news.site());
    messages_->latest = std::move(news);
  }
}

bool JobLink::took_standby() const { return messages_->latest.took_standby(); }
bool JobLink::is_held() const { return messages_->latest.holds_at() != 0; }
bool JobLink::should_park() const { return messages_->latest.should_park(); }
std::chrono::nanoseconds JobLink::silence() const { return channel_->silence(); }

bool JobLink::is_stopping() const {
  return messages_->latest.is_stopping() || messages_->latest.has_ended();
}

void JobLink::note(std::string kind, std::string text, const Moment& when) {
  v1::Event& event = *messages_->next.add_events();
  event.set_kind(std::move(kind));
  event.set_text(std::move(text));
  event.set_step(when.step);
  event.set_emulated_seconds(to_seconds(when.time));
}

void JobLink::tell() {
  v1::JobUpdate update = std::exchange(messages_->next, {});
  if (const std::optional<Position> position = std::exchange(position_, {})) {
    v1::Position& wire = *update.mutable_position();
    // A prediction may go on for longer than any run, and than a duration can say.
    wire.set_time(to_exact_string(std::min(position->now.time, kLongestDuration)));
    wire.set_epoch(journal_->epoch());
    v1::JobProgress& progress = *wire.mutable_progress();
    progress.set_steps_done(position->now.step);
    progress.set_emulated_seconds(to_seconds(position->now.time));
    progress.set_step_seconds(to_seconds(position->step_time));
    if (position->loss) progress.set_loss(*position->loss);
  }
  if (journal_ != nullptr && !is_replaying_) {
    for (const int id : journal_->take_amended())
      *update.add_entries() = to_wire(journal_->entry(id));
  }
  if (update.ByteSizeLong() > 0) channel_->post(std::move(update));
}

std::optional<std::string> JobLink::ask() {
  tell();
  channel_->flush();
  listen();
  const std::string& refusal = messages_->latest.refusal();
  return refusal.empty() ? std::nullopt : std::optional(refusal);
}

std::optional<std::string> JobLink::vacate(const Vacating& request) {
  v1::JobUpdate::Vacate& wire = *messages_->next.mutable_vacate();
  wire.mutable_slots()->Add(request.slots.begin(), request.slots.end());
  wire.set_wants_standby(request.wants_standby);
  wire.set_only_if_spare(request.only_if_spare);
  wire.set_is_planned(request.is_planned);
  return ask();
}

std::optional<std::string> JobLink::rewire(const Topology& topology) {
  *messages_->next.mutable_rewire() = to_wire(topology);
  return ask();
}

void JobLink::hold_at(int entry) {
  messages_->next.set_holds_at(entry);
  ask();
}

void JobLink::leave() {
  messages_->next.set_leaves(true);
  tell();
  channel_->flush();
}

void JobLink::park(bool has_saved) {
  messages_->next.set_parks(has_saved);
  tell();
  channel_->flush();
}

void JobLink::end(const std::string& report, const std::vector<Setting>& history,
                  const std::string& error) {
  // The job has printed its report itself, so one that is too long for a message is not lost.
  constexpr size_t kLongestReport = 32 << 20;
  v1::JobUpdate::End& wire = *messages_->next.mutable_end();
  if (report.size() <= kLongestReport) wire.set_report(report);
  *wire.mutable_history() = to_wire(history);
  wire.set_error(error);
  tell();
  channel_->flush(std::chrono::seconds(5));
}

}  // namespace podemu
