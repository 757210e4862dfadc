#include "chip/sparse/row_store.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "base/errors.h"
#include "base/host.h"

namespace podemu {
namespace {

// The kernel would grant the memory, and later kill a process without a word.
HostBuffer checked_buffer(Bytes size) {
  constexpr Bytes kBetweenChecks = kMiB * 8;
  constexpr Bytes kReserve = kMiB * 256;
  static std::atomic<int64_t> taken = 0;
  const int64_t before = taken.fetch_add(size.count);
  if (before / kBetweenChecks.count != (before + size.count) / kBetweenChecks.count &&
      free_host_memory() < size + kReserve) {
    throw JobFailure(
        "{} has no memory left for the table rows that the job updates; use fewer steps, smaller "
        "tables or more hosts, or `podemu predict` for the times alone",
        host_name());
  }
  return HostBuffer(size);
}

void append(std::vector<std::byte>& bytes, std::span<const std::byte> more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
}

void take(std::span<const std::byte>& bytes, std::span<std::byte> into) {
  if (bytes.size() < into.size())
    throw BadInput("these are not the bytes of a chip's tables; put only what a get gave");
  std::ranges::copy(bytes.first(into.size()), into.begin());
  bytes = bytes.subspan(into.size());
}

uint64_t take_word(std::span<const std::byte>& bytes) {
  uint64_t word = 0;
  take(bytes, std::as_writable_bytes(std::span(&word, 1)));
  return word;
}

}  // namespace

void RowStore::Bank::rehash(size_t count) {
  const std::span<const Slot> old = slots();
  const HostBuffer kept = std::exchange(index_, checked_buffer(Bytes{sizeof(Slot)} * count));
  std::ranges::fill(slots(), Slot{});
  shift_ = std::countl_zero(count) + 1;
  for (const Slot& slot : old) {
    if (slot.key != 0) *slot_of(slot.key) = slot;
  }
}

float* RowStore::Bank::add(RowKey key, int64_t floats) {
  if (2 * ++used_ > slots().size()) rehash(2 * slots().size());
  if (std::ssize(unused_) < floats) {
    // Chunks start small, since one process may hold thousands of chips.
    const Bytes last = chunks_.empty() ? Bytes{} : chunks_.back().size();
    const Bytes size = std::max(std::min(last * 2, kMiB * 2), Bytes{sizeof(float)} * floats * 4);
    const HostBuffer& chunk = chunks_.emplace_back(checked_buffer(size));
    unused_ = {reinterpret_cast<float*>(chunk.data()), size.count / sizeof(float)};
  }
  float* record = std::exchange(unused_, unused_.subspan(floats)).data();
  *slot_of(key) = {key, record};
  return record;
}

void RowStore::require_record_floats(const std::vector<int64_t>& by_shard) const {
  if (!record_floats_.empty() && record_floats_ != by_shard)
    throw BadInput("the buffer holds other tables than the program's; pass those that it made");
}

void RowStore::set_record_floats(const std::vector<int64_t>& by_shard) {
  require_record_floats(by_shard);
  record_floats_ = by_shard;
}

void RowStore::for_each(const std::function<void(RowKey, std::span<const float>)>& visit) const {
  constexpr size_t kAhead = 16;
  for (const Bank& bank : banks_) {
    const std::span<const Slot> slots = bank.slots();
    for (size_t i = 0; i < slots.size(); ++i) {
      if (i + kAhead < slots.size()) __builtin_prefetch(slots[i + kAhead].record);
      if (slots[i].key == 0) continue;
      visit(slots[i].key,
            {slots[i].record, static_cast<size_t>(record_floats_[shard_of(slots[i].key)])});
    }
  }
}

uint64_t RowStore::hash() const {
  uint64_t sum = 0;
  for_each([&](RowKey key, std::span<const float> record) {
    sum += XXH3_64bits_withSeed(record.data(), record.size_bytes(), key);
  });
  return sum;
}

std::vector<std::byte> RowStore::to_bytes() const {
  std::vector<std::byte> bytes;
  const uint64_t shards = record_floats_.size();
  append(bytes, std::as_bytes(std::span(&shards, 1)));
  append(bytes, std::as_bytes(std::span(record_floats_)));
  for_each([&](RowKey key, std::span<const float> record) {
    append(bytes, std::as_bytes(std::span(&key, 1)));
    append(bytes, std::as_bytes(record));
  });
  return bytes;
}

RowStore RowStore::from_bytes(std::span<const std::byte> bytes) {
  RowStore store;
  for (uint64_t shards = take_word(bytes); shards > 0; --shards)
    store.record_floats_.push_back(static_cast<int64_t>(take_word(bytes)));
  // Slot by slot, the keys would crowd at one end of each index while it is small.
  std::vector<std::pair<RowKey, std::span<const std::byte>>> records;
  while (!bytes.empty()) {
    const RowKey key = take_word(bytes);
    records.emplace_back(key, bytes);
    bytes = bytes.subspan(
        std::min(bytes.size(), sizeof(float) * store.record_floats_.at(shard_of(key))));
  }
  std::ranges::sort(records, {}, [](const auto& record) { return record.first; });
  for (auto& [key, rest] : records) {
    const auto floats = static_cast<size_t>(store.record_floats_[shard_of(key)]);
    take(rest, std::as_writable_bytes(std::span(store.insert(key).record, floats)));
  }
  return store;
}

}  // namespace podemu
