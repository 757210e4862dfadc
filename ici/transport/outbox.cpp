#include "ici/transport/outbox.h"

#include <utility>

namespace podemu {
namespace {

// Open MPI sends up to 64 KiB over TCP without first asking the receiver.
constexpr size_t kBatchBytes = 60 << 10;
constexpr std::chrono::microseconds kLongestWait{200};

}  // namespace

void NetworkUse::add(const NetworkUse& other, int sign) {
  bytes += other.bytes * sign;
  packets += other.packets * sign;
  messages += other.messages * sign;
}

void Outbox::add(int process, std::string packet) {
  if (!world_.is_near(process)) ++use_.packets;
  push(packet, packet.size());
  if (packet.size() > kBatchBytes / 2) return close(process, std::move(packet));
  if (open_.empty()) opened_ = Clock::now();
  std::string& batch = open_[process];
  if (batch.size() + packet.size() > kBatchBytes) close(process, std::exchange(batch, {}));
  batch.empty() ? batch = std::move(packet) : batch += packet;
}

void Outbox::close(int process, std::string message) {
  if (!world_.is_near(process)) use_.add({{std::ssize(message)}, 0, 1});
  closed_.push_back({process, Channel::Packets, std::move(message)});
}

std::vector<Message> Outbox::take(bool all) {
  if (!open_.empty() && (all || Clock::now() - opened_ > kLongestWait)) {
    for (auto& [process, batch] : std::exchange(open_, {})) close(process, std::move(batch));
  }
  return std::exchange(closed_, {});
}

void Outbox::for_each_packet(std::string message, const std::function<void(std::string)>& use) {
  for (auto size = pop<size_t>(message); size < message.size(); size = pop<size_t>(message)) {
    use(message.substr(message.size() - size));
    message.resize(message.size() - size);
  }
  use(std::move(message));
}

}  // namespace podemu
