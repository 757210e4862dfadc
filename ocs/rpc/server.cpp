#include "ocs/rpc/server.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <thread>

#include "base/errors.h"
#include "controller.grpc.pb.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

constexpr int kLargestRequest = 1 << 20;

grpc::Status answer(auto work) {
  try {
    work();
    return grpc::Status::OK;
  } catch (const BadInput& error) {
    return {grpc::StatusCode::INVALID_ARGUMENT, error.what()};
  } catch (const std::exception& error) {
    return {grpc::StatusCode::INTERNAL, error.what()};
  }
}

class Service final : public v1::Controller::Service {
 public:
  explicit Service(Controller& controller) : controller_(controller) {}

  grpc::Status Status(grpc::ServerContext* /*context*/, const v1::StatusRequest* /*request*/,
                      v1::JobStatus* reply) override {
    return answer([&] { *reply = to_wire(controller_.status()); });
  }

  grpc::Status Fail(grpc::ServerContext* /*context*/, const v1::FaultRequest* request,
                    v1::FaultStatus* reply) override {
    return answer([&] { *reply = to_wire(controller_.fail(request->fault())); });
  }

  grpc::Status Heal(grpc::ServerContext* /*context*/, const v1::FaultRequest* request,
                    v1::FaultStatus* reply) override {
    return answer([&] { *reply = to_wire(controller_.heal(request->fault())); });
  }

  grpc::Status Cancel(grpc::ServerContext* /*context*/, const v1::CancelRequest* /*request*/,
                      v1::JobStatus* reply) override {
    controller_.stop();
    return answer([&] { *reply = to_wire(controller_.status()); });
  }

  grpc::Status Attach(grpc::ServerContext* /*context*/,
                      grpc::ServerReaderWriter<v1::Order, v1::JobUpdate>* stream) override {
    grpc::Status attached = answer([&] { controller_.attach(); });
    if (!attached.ok()) return attached;
    // The job starts its first step once it has this.
    stream->SendInitialMetadata();
    const std::jthread writer([&] {
      for (auto orders = controller_.next_orders(); !orders.empty();
           orders = controller_.next_orders()) {
        for (const Order& order : orders) stream->Write(to_wire(order));
      }
    });
    grpc::Status read = answer([&] {
      for (v1::JobUpdate update; stream->Read(&update);) {
        std::vector<FaultChange> changes;
        for (const v1::FaultChange& change : update.changes()) changes.push_back(from_wire(change));
        controller_.report(from_wire(update.progress()), changes);
      }
    });
    controller_.detach();
    return read;
  }

 private:
  Controller& controller_;
};

}  // namespace

struct ControllerServer::Running {
  explicit Running(Controller& controller) : service(controller) {}

  Endpoints endpoints;
  Service service;
  std::unique_ptr<grpc::Server> server;
};

ControllerServer::ControllerServer(Controller& controller)
    : endpoint_(Endpoints::new_name()), running_(std::make_unique<Running>(controller)) {
  running_->endpoints.sweep();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(running_->endpoints.address(endpoint_),
                           grpc::InsecureServerCredentials());
  builder.SetMaxReceiveMessageSize(kLargestRequest);
  builder.RegisterService(&running_->service);
  running_->server = builder.BuildAndStart();
  if (!running_->server) {
    throw BadInput("the controller cannot make a socket in {}; set PODEMU_HOME to a local folder",
                   running_->endpoints.folder().string());
  }
}

ControllerServer::~ControllerServer() {
  constexpr std::chrono::milliseconds kTimeToAnswer{200};
  running_->server->Shutdown(std::chrono::system_clock::now() + kTimeToAnswer);
}

}  // namespace podemu
