#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ici/transport/world.h"

namespace podemu {

// What has gone to other hosts.
struct NetworkUse {
  Bytes bytes;
  int64_t packets = 0;
  int64_t messages = 0;

  void add(const NetworkUse& other, int sign = 1);
  void serialize(auto& archive) { archive(bytes, packets, messages); }
};

// Packets on their way to other processes. A message costs as much as tens of kilobytes do, so
// small packets for one process share a message. Not for several threads at once.
class Outbox {
 public:
  explicit Outbox(const World& world) : world_(world) {}

  void add(int process, std::string packet);
  // The messages that are full or have waited long enough. With `all`, the others too.
  std::vector<Message> take(bool all);
  const NetworkUse& network_use() const { return use_; }

  // Takes a message apart again.
  static void for_each_packet(std::string message, const std::function<void(std::string)>& use);

 private:
  using Clock = std::chrono::steady_clock;

  void close(int process, std::string message);

  const World& world_;
  std::map<int, std::string> open_;  // By process.
  Clock::time_point opened_;
  std::vector<Message> closed_;
  NetworkUse use_;
};

// Packets and messages have their headers at the end, so that taking one off moves no payload.
template <class Value>
void push(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Value>
Value pop(std::string& bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value, bytes.size() - sizeof value);
  bytes.resize(bytes.size() - sizeof value);
  return value;
}

}  // namespace podemu
