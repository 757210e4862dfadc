#include "ici/transport/transport.h"

#include <algorithm>

#include "base/errors.h"
#include "chip/host_buffer.h"
#include "ici/routing/path_book.h"

namespace podemu {
namespace {

// A packet is its payload, the ports still to take with the next one last, and then this. So each
// hop only shortens it. It carries its path because a relay may be at another point of the job.
struct Trailer {
  PacketKey key;
  int64_t payload_bytes = 0;
  ChipId at;
  bool is_counted = true;
};

}  // namespace

Transport::Transport(World& world, const Topology& topology, Placement placement)
    : world_(world),
      topology_(topology),
      placement_(std::move(placement)),
      sites_(topology.chips()),
      link_bytes_(topology.link_slots()),
      relayed_(topology.chips()),
      outbox_(world) {}

void Transport::reserve(Bytes size) {
  if (size <= arena_size_) return;
  arena_size_ = size;
  const int64_t pitch = static_cast<int64_t>(sizeof(Slot)) + round_up(size.count, kBufferAlignment);
  const std::vector<std::byte*> arenas =
      world_.allocate_arenas({pitch * std::ssize(placement_.chips_of(world_.process()))});
  sees_all_chips_ = true;
  for (int chip = 0; chip < topology_.chips(); ++chip) {
    const int process = placement_.process_of({chip});
    sites_[chip] = {};
    sees_all_chips_ = sees_all_chips_ && arenas[process] != nullptr;
    if (arenas[process] == nullptr) continue;
    std::byte* start = arenas[process] + placement_.seat_of({chip}) * pitch;
    Slot* slot = process == world_.process() ? new (start) Slot() : reinterpret_cast<Slot*>(start);
    sites_[chip] = {slot, start + sizeof(Slot), world_.doorbell(process)};
  }
}

bool Transport::can_read_along(ChipId from, std::span<const Port> path) const {
  if (sees_all_chips_) return true;
  bool sees_all = true;
  const auto look = [&](ChipId chip, Port /*port*/) {
    sees_all = sees_all && arena(chip) != nullptr;
  };
  return arena(follow(topology_, from, path, look)) != nullptr && sees_all;
}

// Publishing and waiting each write their own side and then read the other's, in sequentially
// consistent order, so at least one of them sees that the wait is over.
void Transport::publish(ChipId chip, uint64_t progress, std::span<const ChipId> partners) {
  sites_[chip.value].slot->progress = progress;
  for (const ChipId partner : partners) {
    const Slot* slot = sites_[partner.value].slot;
    if (slot != nullptr && slot->awaited_chip == chip.value && slot->awaited_progress <= progress) {
      wake(partner);
    }
  }
}

bool Transport::has_reached(ChipId awaited, uint64_t progress, ChipId waiter) {
  Slot& slot = *sites_[waiter.value].slot;
  if (this->progress(awaited) < progress) {
    slot.awaited_progress = progress;
    slot.awaited_chip = awaited.value;
    if (this->progress(awaited) < progress) return false;
  }
  slot.awaited_chip.store(-1, std::memory_order_relaxed);
  return true;
}

void Transport::wake(ChipId chip) {
  const Site& site = sites_[chip.value];
  if (!site.slot->awake.exchange(true)) site.doorbell->ring();
}

std::optional<ChipId> Transport::awaited_by(ChipId chip) const {
  const int32_t awaited = sites_[chip.value].slot->awaited_chip;
  return awaited < 0 ? std::nullopt : std::optional(ChipId{awaited});
}

void Transport::count(ChipId from, std::span<const Port> path, Bytes size) {
  follow(topology_, from, path, [&](ChipId chip, Port port) {
    link_bytes_[Link::of(chip, port).index()].fetch_add(size.count, std::memory_order_relaxed);
  });
}

void Transport::send(const PacketKey& key, std::span<const Port> path, std::string payload,
                     bool is_counted) {
  const Trailer trailer{key, std::ssize(payload), key.from, is_counted};
  payload.append(path.rbegin(), path.rend());
  push(payload, trailer);
  forward(std::move(payload), false);
}

void Transport::accept(std::string packets) {
  Outbox::for_each_packet(std::move(packets),
                          [this](std::string packet) { forward(std::move(packet), true); });
}

// Carries a packet over the links between this process's chips, until it leaves or ends.
void Transport::forward(std::string packet, bool is_relayed) {
  auto trailer = pop<Trailer>(packet);
  const Bytes size{trailer.payload_bytes};
  std::unique_lock lock(mail_mutex_);
  for (; std::ssize(packet) > size.count; is_relayed = true) {
    const auto port = pop<Port>(packet);
    if (trailer.is_counted) count(trailer.at, {&port, 1}, size);
    if (is_relayed) relayed_[trailer.at.value] += size;
    trailer.at = topology_.peer(trailer.at, port);
    const int process = placement_.process_of(trailer.at);
    if (process == world_.process()) continue;
    push(packet, trailer);
    outbox_.add(process, std::move(packet));
    lock.unlock();
    return world_.doorbell(world_.process())->ring();
  }
  check(mailbox_.emplace(trailer.key, std::move(packet)).second, "a transfer arrives once");
  lock.unlock();
  wake(trailer.key.to);
}

std::optional<std::string> Transport::take(const PacketKey& key) {
  const std::lock_guard lock(mail_mutex_);
  auto found = mailbox_.extract(key);
  sites_[key.to.value].slot->awaited_chip = found ? -1 : key.from.value;
  return found ? std::optional(std::move(found.mapped())) : std::nullopt;
}

bool Transport::flush(bool is_idle) {
  if (sees_all_chips_) return false;
  std::unique_lock lock(mail_mutex_);
  std::vector<Message> messages = outbox_.take(is_idle);
  lock.unlock();
  for (Message& message : messages) world_.send(std::move(message));
  return !messages.empty();
}

Traffic Transport::traffic() const {
  Traffic traffic{LinkBytes(topology_), relayed_, outbox_.network_use()};
  std::copy(link_bytes_.begin(), link_bytes_.end(), traffic.links.counts.begin());
  return traffic;
}

}  // namespace podemu
