#include "ocs/rpc/gate.h"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "ocs/rpc/credentials.h"

namespace podemu {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCallsASecond = 500;  // Also the longest burst.

class Gate final : public grpc::AuthMetadataProcessor {
 public:
  explicit Gate(const std::string& token) : password_("Bearer " + token) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*context*/,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    const auto given = metadata.find("authorization");
    if (given == metadata.end() || given->second.size() != password_.size() ||
        CRYPTO_memcmp(given->second.data(), password_.data(), password_.size()) != 0)
      return {grpc::StatusCode::UNAUTHENTICATED, "the token is missing or wrong"};
    // Only now, so that strangers cannot use up the owner's calls.
    if (take_turn()) return grpc::Status::OK;
    return {grpc::StatusCode::RESOURCE_EXHAUSTED,
            fmt::format("the controller takes {} calls a second from the network; call less often",
                        kCallsASecond)};
  }

 private:
  bool take_turn() {
    constexpr Clock::duration kSecond = std::chrono::seconds(1);
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    const Clock::time_point paid_until = std::max(paid_until_, now) + kSecond / kCallsASecond;
    if (paid_until > now + kSecond) return false;
    paid_until_ = paid_until;
    return true;
  }

  std::string password_;
  std::mutex mutex_;
  Clock::time_point paid_until_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> network_gate() {
  const Credentials own = Credentials::for_server();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({own.key, own.certificate});
  std::shared_ptr<grpc::ServerCredentials> gate = grpc::SslServerCredentials(options);
  gate->SetAuthMetadataProcessor(std::make_shared<Gate>(own.token));
  return gate;
}

}  // namespace podemu
