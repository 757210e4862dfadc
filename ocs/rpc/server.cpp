#include "ocs/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "base/errors.h"
#include "ocs/rpc/answer.h"
#include "ocs/rpc/connection.h"
#include "ocs/rpc/gate.h"

namespace podemu {
namespace {

using Context = grpc::ServerContext*;

constexpr int kLargestRequest = 64 << 20;
constexpr int kMillisecondsToShakeHands = 10'000;
constexpr int kMillisecondsIdle = 30'000;
constexpr int kMillisecondsBetweenPings = 60'000;
// How soon a stream notices that its reader has gone.
constexpr std::chrono::milliseconds kStreamInterval{50};

#define PODEMU_RPC(Name, Request, Reply, expression)                                  \
  grpc::Status Name(Context, const v1::Request* request, v1::Reply* reply) override { \
    return answer([&] { *reply = (expression); });                                    \
  }

class OperatorService final : public v1::Controller::Service {
 public:
  OperatorService(Controller& controller, ControllerServer::Submit submit)
      : pod_(controller), submit_(std::move(submit)) {}

  PODEMU_RPC(Status, StatusRequest, JobStatus, pod_.status(*request))
  PODEMU_RPC(ListJobs, ListJobsRequest, JobList, pod_.list_jobs(*request))
  PODEMU_RPC(DescribePod, PodRequest, PodStatus, pod_.describe_pod(*request))
  PODEMU_RPC(Submit, JobSpec, JobStatus, submit(*request))
  PODEMU_RPC(Cancel, CancelRequest, JobStatus, pod_.cancel(*request))
  PODEMU_RPC(Release, StatusRequest, JobStatus, pod_.release(*request))
  PODEMU_RPC(Rewire, RewireRequest, JobStatus, pod_.rewire(*request))
  PODEMU_RPC(Fail, FaultRequest, FaultStatus, pod_.fail(*request))
  PODEMU_RPC(Heal, FaultRequest, FaultStatus, pod_.heal(*request))
  PODEMU_RPC(HealAll, HealAllRequest, FaultList, pod_.heal_all(*request))
  PODEMU_RPC(Drain, PartRequest, PodStatus, pod_.drain(*request))
  PODEMU_RPC(Repair, PartRequest, FaultList, pod_.repair(*request))
  PODEMU_RPC(Return, PartRequest, PodStatus, pod_.return_to_service(*request))

  grpc::Status Events(Context context, const v1::EventsRequest* request,
                      grpc::ServerWriter<v1::Event>* stream) override {
    return answer([&] {
      int64_t last = request->after();
      do {
        for (const v1::Event& event : pod_.events(last, kStreamInterval * request->follow())) {
          stream->Write(event);
          last = event.id();
        }
      } while (request->follow() && !context->IsCancelled() && !pod_.is_closed());
    });
  }

 private:
  v1::JobStatus submit(const v1::JobSpec& spec) const {
    if (submit_) return submit_(spec);
    throw BadInput("this controller belongs to one run; start `podemu serve` to submit jobs");
  }

  Controller& pod_;
  ControllerServer::Submit submit_;
};

class JobService final : public v1::Jobs::Service {
 public:
  explicit JobService(Controller& controller) : pod_(controller) {}

  PODEMU_RPC(Enrol, Enrolment, JobNews, pod_.enrol(*request))
  PODEMU_RPC(Update, JobUpdate, JobNews, pod_.update(*request))

  grpc::Status Follow(Context context, const v1::JobUpdate* request,
                      grpc::ServerWriter<v1::Ring>* stream) override {
    return answer([&] {
      pod_.count_follower(request->job(), 1);
      for (int64_t seen = 0; !context->IsCancelled() && !pod_.is_closed();) {
        const int64_t revision = pod_.await_news(request->job(), seen, kStreamInterval);
        if (std::exchange(seen, revision) != revision) stream->Write({});
      }
      pod_.count_follower(request->job(), -1);
    });
  }

 private:
  Controller& pod_;
};

}  // namespace

struct ControllerServer::Running {
  Running(Controller& controller, const std::filesystem::path& socket, Submit submit)
      : controller(controller),
        address(socket),
        operators(controller, std::move(submit)),
        jobs(controller) {}

  Controller& controller;
  ShortAddress address;
  OperatorService operators;
  JobService jobs;
  std::unique_ptr<grpc::Server> server;
  std::string network_address;
  std::optional<AddressNote> note;
};

ControllerServer::ControllerServer(Controller& controller, const std::filesystem::path& socket,
                                   const std::optional<NetworkPort>& port, Submit submit)
    : running_(std::make_unique<Running>(controller, socket, std::move(submit))) {
  sweep_sockets();
  silence_grpc();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(running_->address.for_grpc(), grpc::InsecureServerCredentials());
  int bound_port = 0;
  if (port) builder.AddListeningPort(port->to_bind(), network_gate(), &bound_port);
  // Otherwise a second controller would quietly share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kMillisecondsToShakeHands);
  // A job is known to be alive by its open stream, which a host that has gone never closes.
  if (port) builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kMillisecondsBetweenPings);
  // Anyone can open a connection, and clients open theirs again unasked.
  if (port) builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kMillisecondsIdle);
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  builder.RegisterService(&running_->operators);
  builder.RegisterService(&running_->jobs);
  running_->server = builder.BuildAndStart();
  if (!running_->server && port) {
    throw BadInput(
        "the controller cannot listen on {}; the port is taken or reserved for root, or the host "
        "is not this one. Give --listen another, or none",
        port->to_bind());
  }
  if (!running_->server) {
    throw BadInput("the controller cannot make a socket in {}; set PODEMU_HOME to a local folder",
                   socket.parent_path().string());
  }
  if (!port) return;
  running_->network_address = port->address(bound_port);
  if (!port->is_loopback()) running_->note.emplace(socket, running_->network_address);
}

const std::string& ControllerServer::network_address() const { return running_->network_address; }

ControllerServer::~ControllerServer() {
  constexpr std::chrono::milliseconds kTimeToAnswer{200};
  running_->controller.close();
  running_->server->Shutdown(std::chrono::system_clock::now() + kTimeToAnswer);
}

}  // namespace podemu
