#pragma once

#include <grpcpp/support/status.h>

#include <functional>

#include "base/errors.h"

namespace podemu {

// Does a server's work, and gives its errors as a status.
inline grpc::Status answer(const std::function<void()>& work) {
  try {
    work();
    return grpc::Status::OK;
  } catch (const BadInput& error) {
    // The message may quote the request, and gRPC drops one that is too long.
    constexpr size_t kLongest = 2000;
    return {grpc::StatusCode::INVALID_ARGUMENT, std::string(error.what()).substr(0, kLongest)};
  } catch (const std::exception& error) {
    return {grpc::StatusCode::INTERNAL, error.what()};
  }
}

}  // namespace podemu
