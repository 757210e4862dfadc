#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

namespace podemu {

// For a port on the network: TLS with the user's certificate, and on every call the user's token
// and a limit on the rate. Both are checked before the request is read. Throws BadInput.
std::shared_ptr<grpc::ServerCredentials> network_gate();

}  // namespace podemu
