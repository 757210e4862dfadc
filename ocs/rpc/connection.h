#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "base/errors.h"
#include "controller.grpc.pb.h"
#include "jobs.grpc.pb.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/job_channel.h"

// What the clients and the server in this folder share.

namespace podemu {

// Its log would tell of each failed handshake, in words that our errors say better.
void silence_grpc();

struct Connection {
  static constexpr std::chrono::seconds kAnswerTime{10};

  explicit Connection(std::string address);

  template <class Stub, class Request, class Reply>
  Reply call(Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
             const Request& request, std::chrono::seconds patience = kAnswerTime) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + patience);
    Reply reply;
    require_ok((stub.*method)(&context, request, &reply));
    return reply;
  }
  void require_ok(const grpc::Status& status) const;

  std::string address;
  std::optional<ShortAddress> socket;
  std::unique_ptr<v1::Controller::Stub> operators;
  std::unique_ptr<v1::Jobs::Stub> jobs;
};

std::unique_ptr<JobChannel> remote_channel(std::shared_ptr<Connection> connection, int job,
                                           std::chrono::milliseconds patience);

}  // namespace podemu
