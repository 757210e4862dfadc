#include "ocs/rpc/connection.h"

#include <cstdlib>

#include "ocs/rpc/address.h"
#include "ocs/rpc/credentials.h"

namespace podemu {

void silence_grpc() { setenv("GRPC_VERBOSITY", "NONE", 0); }

Connection::Connection(std::string address) : address(std::move(address)) {
  constexpr int kRetryMilliseconds = 100;
  silence_grpc();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kRetryMilliseconds);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kRetryMilliseconds);
  arguments.SetMaxReceiveMessageSize(-1);
  std::shared_ptr<grpc::Channel> channel;
  if (is_socket(this->address)) {
    channel = grpc::CreateCustomChannel(socket.emplace(this->address).for_grpc(),
                                        grpc::InsecureChannelCredentials(), arguments);
  } else {
    const Credentials own = Credentials::for_client();
    arguments.SetSslTargetNameOverride(Credentials::kServerName);
    // The host's own resolver knows a cluster's names, from whichever service they come.
    setenv("GRPC_DNS_RESOLVER", "native", 0);
    channel = grpc::CreateCustomChannel(
        "dns:///" + this->address,
        grpc::CompositeChannelCredentials(grpc::SslCredentials({own.certificate}),
                                          grpc::AccessTokenCredentials(own.token)),
        arguments);
  }
  operators = v1::Controller::NewStub(channel);
  jobs = v1::Jobs::NewStub(channel);
}

void Connection::require_ok(const grpc::Status& status) const {
  if (status.ok()) return;
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::StatusCode::INVALID_ARGUMENT || code == grpc::StatusCode::RESOURCE_EXHAUSTED)
    throw BadInput("{}", status.error_message());
  if (code == grpc::StatusCode::INTERNAL) throw JobFailure("{}", status.error_message());
  if (socket) {
    throw JobFailure(
        "the controller at {} did not answer ({}); is `podemu serve` running? From another host, "
        "it needs --listen",
        address, status.error_message());
  }
  const std::string folder = Credentials::folder();
  if (code == grpc::StatusCode::UNAUTHENTICATED)
    throw JobFailure("the controller at {} refuses your token; copy its `credentials` to {}",
                     address, folder);
  throw JobFailure(
      "the controller at {} did not answer ({}); see that it still runs, and that {} has its "
      "certificate",
      address, status.error_message(), folder);
}

}  // namespace podemu
