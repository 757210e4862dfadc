#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ici/timing/link_bytes.h"
#include "ici/transport/outbox.h"
#include "ici/transport/placement.h"

namespace podemu {

// What this process's chips have put on the fabric.
struct Traffic {
  LinkBytes links;
  std::vector<Bytes> relayed;  // By chip: packets of others that it received and sent on.

  NetworkUse network;

  void serialize(auto& archive) { archive(links, relayed, network); }
};

// Tells a packet from all others: the progress of its round, and where in its transfer it starts.
struct PacketKey {
  ChipId to;
  uint64_t progress = 0;
  ChipId from;
  int stream = 0;
  int64_t first = 0;

  auto operator<=>(const PacketKey&) const = default;
};

// One process's end of the ICI. A chip reaches another's buffers in one of two ways:
//
// - If every chip on the route is in memory that this process can see, it reads the sender's arena
//   directly, once the sender's progress counter says that the data is there.
// - Otherwise the sender makes a packet, which travels through the process of each chip on its
//   route and ends in the receiver's mailbox.
//
// Calls about a chip come from whichever thread is running it. The rest are for the World's thread.
class Transport {
 public:
  Transport(World& world, const Topology& topology, Placement placement);

  const Placement& placement() const { return placement_; }

  // Gives each chip an arena of at least `size`. All processes call it together, with chips idle.
  void reserve(Bytes size);
  Bytes arena_size() const { return arena_size_; }
  // Null for a chip whose memory this process cannot see.
  std::byte* arena(ChipId chip) const { return sites_[chip.value].arena; }
  bool can_read_along(ChipId from, std::span<const Port> path) const;
  bool sees_all_chips() const { return sees_all_chips_; }

  // A chip's progress only grows, and all chips count it alike.
  uint64_t progress(ChipId chip) const { return sites_[chip.value].slot->progress.load(); }
  // Wakes those of `partners` that were waiting for this.
  void publish(ChipId chip, uint64_t progress, std::span<const ChipId> partners);
  // If not, `waiter` is woken when it has.
  bool has_reached(ChipId awaited, uint64_t progress, ChipId waiter);

  void send(const PacketKey& key, std::span<const Port> path, std::string payload, bool is_counted);
  // If it has not come yet, its receiver is woken when it does.
  std::optional<std::string> take(const PacketKey& key);

  void wake(ChipId chip);
  // Whether the chip was woken since the last take_wake_up.
  bool is_awake(ChipId chip) const { return sites_[chip.value].slot->awake.load(); }
  bool take_wake_up(ChipId chip) { return sites_[chip.value].slot->awake.exchange(false); }
  std::optional<ChipId> awaited_by(ChipId chip) const;

  void count(ChipId from, std::span<const Port> path, Bytes size);

  // Hands packets to the World, and says whether there were any. Unless the process is idle, small
  // ones wait a moment for company.
  bool flush(bool is_idle);
  void accept(std::string packets);
  Traffic traffic() const;

 private:
  struct alignas(64) Slot {
    std::atomic<uint64_t> progress = 0;
    std::atomic<uint64_t> awaited_progress = 0;
    std::atomic<int32_t> awaited_chip = -1;
    std::atomic<bool> awake = false;
  };

  struct Site {
    Slot* slot = nullptr;
    std::byte* arena = nullptr;
    Doorbell* doorbell = nullptr;
  };

  void forward(std::string packet, bool is_relayed);

  World& world_;
  const Topology& topology_;
  Placement placement_;
  Bytes arena_size_{-1};
  std::vector<Site> sites_;
  bool sees_all_chips_ = true;
  std::vector<std::atomic<int64_t>> link_bytes_;
  std::vector<Bytes> relayed_;

  std::mutex mail_mutex_;
  std::map<PacketKey, std::string> mailbox_;
  Outbox outbox_;
};

}  // namespace podemu
