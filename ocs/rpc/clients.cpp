#include "ocs/rpc/clients.h"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "controller.grpc.pb.h"
#include "ici/transport/deadline.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

constexpr std::chrono::seconds kAnswerTime{10};

struct Connection {
  explicit Connection(const std::string& endpoint) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    stub = v1::Controller::NewStub(grpc::CreateCustomChannel(
        endpoints.address(endpoint), grpc::InsecureChannelCredentials(), arguments));
  }

  template <class Request, class Reply>
  grpc::Status attempt(grpc::Status (v1::Controller::Stub::*method)(grpc::ClientContext*,
                                                                    const Request&, Reply*),
                       const Request& request, Reply& reply) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kAnswerTime);
    return (*stub.*method)(&context, request, &reply);
  }

  template <class Request, class Reply>
  auto call(grpc::Status (v1::Controller::Stub::*method)(grpc::ClientContext*, const Request&,
                                                         Reply*),
            const Request& request) const {
    Reply reply;
    const grpc::Status status = attempt(method, request, reply);
    if (status.error_code() == grpc::StatusCode::INVALID_ARGUMENT)
      throw BadInput("{}", status.error_message());
    if (!status.ok()) {
      throw JobFailure("the controller did not answer ({}); see `podctl status`",
                       status.error_message());
    }
    return from_wire(reply);
  }

  Endpoints endpoints;
  std::unique_ptr<v1::Controller::Stub> stub;
};

v1::FaultRequest request_for(const std::string& fault) {
  parse_trigger(fault);  // Refuses here what could not be sent.
  v1::FaultRequest request;
  request.set_fault(fault);
  return request;
}

std::string names_of(const std::vector<ControllerClient>& clients) {
  std::vector<std::string> names;
  names.reserve(clients.size());
  for (const ControllerClient& client : clients) names.push_back(client.status().name);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

struct ControllerClient::Stub : Connection {
  using Connection::Connection;
};

std::vector<ControllerClient> ControllerClient::find(const std::string& job) {
  const Endpoints endpoints;
  std::vector<ControllerClient> clients;
  for (const std::string& endpoint : endpoints.names()) {
    ControllerClient client;
    client.stub_ = std::make_shared<Stub>(endpoint);
    v1::JobStatus reply;
    const grpc::Status status =
        client.stub_->attempt(&v1::Controller::Stub::Status, v1::StatusRequest(), reply);
    if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
      log("the controller at {} did not answer in {} s; is its job suspended?",
          (endpoints.folder() / endpoint).string(), kAnswerTime.count());
    }
    if (!status.ok()) continue;
    client.status_ = from_wire(reply);
    clients.push_back(std::move(client));
  }
  if (clients.empty()) {
    throw JobFailure(
        "no job of yours is running on this host (looked in {}); start one with "
        "`podemu run transformer --steps forever --pace 1s`",
        endpoints.folder().string());
  }
  const std::string running = names_of(clients);
  std::erase_if(clients, [&](const ControllerClient& client) {
    return !job.empty() && client.status_.name != job;
  });
  if (clients.empty()) throw BadInput("no job is called '{}'; these are running: {}", job, running);
  return clients;
}

ControllerClient ControllerClient::find_one(const std::string& job) {
  std::vector<ControllerClient> clients = find(job);
  if (clients.size() > 1) {
    throw BadInput("several jobs are running ({}); choose one with --job NAME", names_of(clients));
  }
  return clients.front();
}

FaultStatus ControllerClient::fail(const std::string& fault) const {
  return stub_->call(&v1::Controller::Stub::Fail, request_for(fault));
}

FaultStatus ControllerClient::heal(const std::string& fault) const {
  return stub_->call(&v1::Controller::Stub::Heal, request_for(fault));
}

JobStatus ControllerClient::cancel() const {
  return stub_->call(&v1::Controller::Stub::Cancel, v1::CancelRequest());
}

// Reading and writing can both block, so each has a thread, and the job touches only a mutex.
class JobLink::Stream {
 public:
  explicit Stream(const std::string& endpoint) : connection_(endpoint) {
    const Deadline deadline(kAnswerTime * 6,
                            "the job waited a minute for its controller to answer");
    stream_ = connection_.stub->Attach(&context_);
    stream_->WaitForInitialMetadata();
    if (!stream_->Write(update_)) {
      throw JobFailure("the job cannot reach its controller in {}: {}",
                       connection_.endpoints.folder().string(), stream_->Finish().error_message());
    }
    reader_ = std::jthread([this] { read_orders(); });
    writer_ = std::jthread([this](const std::stop_token& stop) { write_updates(stop); });
  }

  ~Stream() { context_.TryCancel(); }

  std::vector<Order> take_orders() {
    const std::lock_guard lock(mutex_);
    return std::exchange(orders_, {});
  }

  void report(const JobProgress& progress, const std::vector<FaultChange>& changes) {
    const std::lock_guard lock(mutex_);
    progress_ = progress;
    for (const FaultChange& change : changes) *update_.add_changes() = to_wire(change);
    if (!changes.empty()) urgent_.notify_one();
  }

 private:
  void read_orders() {
    for (v1::Order order; stream_->Read(&order);) {
      const std::lock_guard lock(mutex_);
      orders_.push_back(from_wire(order));
    }
  }

  // Changes go at once. Progress alone goes now and then, however short the steps are.
  void write_updates(const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kInterval{100};
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      urgent_.wait_for(lock, stop, kInterval, [&] { return update_.changes_size() > 0; });
      if (!progress_) continue;
      v1::JobUpdate update = std::exchange(update_, {});
      *update.mutable_progress() = to_wire(*progress_);
      progress_.reset();
      lock.unlock();
      if (!stream_->Write(update)) return;
    }
  }

  Connection connection_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::JobUpdate, v1::Order>> stream_;
  std::mutex mutex_;
  std::condition_variable_any urgent_;
  std::vector<Order> orders_;
  std::optional<JobProgress> progress_;
  v1::JobUpdate update_;
  std::jthread reader_;
  std::jthread writer_;
};

JobLink::JobLink(const std::string& endpoint) : stream_(std::make_unique<Stream>(endpoint)) {}

JobLink::~JobLink() = default;

std::vector<Order> JobLink::take_orders() { return stream_->take_orders(); }

void JobLink::report(const JobProgress& progress, const std::vector<FaultChange>& changes) {
  stream_->report(progress, changes);
}

}  // namespace podemu
