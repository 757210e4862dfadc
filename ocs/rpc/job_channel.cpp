#include "ocs/rpc/job_channel.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "ocs/rpc/connection.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Numbers a job's updates, and remembers what it has heard.
class Stamp {
 public:
  explicit Stamp(int job) : job_(job) {}

  void put_on(v1::JobUpdate& update) {
    if (update.lead() != 0) lead_ = update.lead();
    update.set_lead(lead_);
    update.set_job(job_);
    update.set_sequence(++sequence_);
  }
  v1::JobUpdate empty_update() {
    v1::JobUpdate update;
    put_on(update);
    return update;
  }

  int64_t revision = 0;

 private:
  int job_;
  uint64_t lead_ = 0;
  int64_t sequence_ = 0;
};

class DirectChannel final : public JobChannel {
 public:
  DirectChannel(std::function<v1::JobNews(const v1::JobUpdate&)> call, int job)
      : call_(std::move(call)), stamp_(job) {}

  void post(v1::JobUpdate update) override {
    stamp_.put_on(update);
    update.set_revision_seen(stamp_.revision);
    stamp_.revision = news_.emplace_back(call_(update)).revision();
  }
  void flush(std::chrono::milliseconds /*most*/) override {}
  std::vector<v1::JobNews> take_news() override {
    post({});
    return std::exchange(news_, {});
  }

 private:
  std::function<v1::JobNews(const v1::JobUpdate&)> call_;
  Stamp stamp_;
  std::vector<v1::JobNews> news_;
};

// Sending and listening can both block, so each has a thread, and the job touches only a mutex.
class RemoteChannel final : public JobChannel {
 public:
  RemoteChannel(std::shared_ptr<Connection> connection, int job, std::chrono::milliseconds patience)
      : connection_(std::move(connection)),
        job_(job),
        patience_(patience),
        stamp_(job),
        sender_([this](const std::stop_token& stop) { send(stop); }),
        listener_([this](const std::stop_token& stop) { listen(stop); }) {}

  void post(v1::JobUpdate update) override {
    const std::lock_guard lock(mutex_);
    stamp_.put_on(update);
    if (!queue_.empty() && !is_more_than_progress(queue_.back()) && update.has_position())
      queue_.pop_back();
    if (is_more_than_progress(update)) ring();
    queue_.push_back(std::move(update));
  }

  void flush(std::chrono::milliseconds most) override {
    std::unique_lock lock(mutex_);
    queue_.push_back(stamp_.empty_update());
    const int64_t last = queue_.back().sequence();
    ring();
    if (!changed_.wait_for(lock, std::min(patience_, most),
                           [&] { return answered_ >= last || is_disowned_; }))
      throw JobFailure("the job waited {} s for its controller: {}", patience_ / 1s, trouble_);
  }

  std::vector<v1::JobNews> take_news() override {
    const std::lock_guard lock(mutex_);
    if (is_disowned_) throw JobFailure("{}", trouble_);
    return std::exchange(news_, {});
  }

  std::chrono::nanoseconds silence() const override {
    const std::lock_guard lock(mutex_);
    return unanswered_since_ ? Clock::now() - *unanswered_since_ : 0ns;
  }

 private:
  static constexpr std::chrono::milliseconds kInterval{100};

  void ring() {
    has_rung_ = true;
    changed_.notify_all();
  }

  // Changes go at once, and progress now and then. With neither, a heartbeat goes each second.
  void send(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (Clock::time_point next_beat = Clock::now() + 1s; !is_disowned_;) {
      changed_.wait_for(lock, stop, queue_.empty() ? 5 * kInterval : kInterval,
                        [&] { return has_rung_; });
      if (stop.stop_requested()) return;
      const bool is_due = std::exchange(has_rung_, false) || Clock::now() >= next_beat;
      if (queue_.empty() && !is_due) continue;
      if (queue_.empty()) queue_.push_back(stamp_.empty_update());
      for (size_t left = queue_.size(); left > 0 && !queue_.empty() && deliver(lock, stop);) --left;
      next_beat = Clock::now() + 1s;
    }
  }

  bool deliver(std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
    v1::JobUpdate update = std::move(queue_.front());
    queue_.pop_front();
    update.set_revision_seen(stamp_.revision);
    if (!unanswered_since_) unanswered_since_ = Clock::now();
    lock.unlock();
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + patience_);
    v1::JobNews news;
    const grpc::Status status = [&] {
      const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
      return connection_->jobs->Update(&context, update, &news);
    }();
    lock.lock();
    changed_.notify_all();
    if (!status.ok()) {
      trouble_ = status.error_message();
      is_disowned_ = status.error_code() == grpc::StatusCode::INVALID_ARGUMENT;

      queue_.push_front(std::move(update));
      return false;
    }
    unanswered_since_.reset();
    answered_ = update.sequence();
    if (std::exchange(stamp_.revision, news.revision()) != news.revision())
      news_.push_back(std::move(news));
    return true;
  }

  void listen(const std::stop_token& stop) {
    v1::JobUpdate request;
    request.set_job(job_);
    while (!stop.stop_requested()) {
      grpc::ClientContext context;
      const auto stream = connection_->jobs->Follow(&context, request);
      const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
      for (v1::Ring bell; stream->Read(&bell);) {
        const std::lock_guard lock(mutex_);
        ring();
      }
      stream->Finish();
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, kInterval, [] { return false; });
    }
  }

  std::shared_ptr<Connection> connection_;
  int job_;
  std::chrono::milliseconds patience_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Stamp stamp_;
  std::deque<v1::JobUpdate> queue_;
  std::vector<v1::JobNews> news_;
  int64_t answered_ = 0;
  std::optional<Clock::time_point> unanswered_since_;
  bool has_rung_ = false;
  bool is_disowned_ = false;
  std::string trouble_ = "no answer";
  std::jthread sender_;
  std::jthread listener_;
};

}  // namespace

std::unique_ptr<JobChannel> direct_channel(std::function<v1::JobNews(const v1::JobUpdate&)> call,
                                           int job) {
  return std::make_unique<DirectChannel>(std::move(call), job);
}

std::unique_ptr<JobChannel> remote_channel(std::shared_ptr<Connection> connection, int job,
                                           std::chrono::milliseconds patience) {
  return std::make_unique<RemoteChannel>(std::move(connection), job, patience);
}

}  // namespace podemu
