#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "chip/host_buffer.h"
#include "chip/sparse/distinct_keys.h"

namespace podemu {

// How the host keeps a chip's tables: only the rows that have been updated. The others still have
// their first values, which follow from the seed. So terabytes of tables fit a laptop.
//
// A record is a row's values and then the optimizer's state. It never moves. Threads may insert at
// the same time if their keys are of different banks.
class RowStore {
 public:
  static constexpr int kBanks = 8;
  static int bank_of(RowKey key) { return static_cast<int>((scattered(key) >> 24) % kBanks); }

  // Before anything is inserted. Throws BadInput if it holds the records of other tables.
  void set_record_floats(const std::vector<int64_t>& by_shard);
  void require_record_floats(const std::vector<int64_t>& by_shard) const;

  void prefetch(RowKey key) const { __builtin_prefetch(banks_[bank_of(key)].first_slot(key)); }
  // Null if the row has its first values.
  const float* find(RowKey key) const { return banks_[bank_of(key)].slot_of(key)->record; }

  struct Found {
    float* record;
    bool is_new;  // Then the caller must fill it.
  };
  // Throws JobFailure when the host runs out of memory.
  Found insert(RowKey key) {
    Bank& bank = banks_[bank_of(key)];
    if (float* known = bank.slot_of(key)->record) return {known, false};
    return {bank.add(key, record_floats_[shard_of(key)]), true};
  }

  // In no particular order.
  void for_each(const std::function<void(RowKey, std::span<const float>)>& visit) const;
  // Equal for equal records, however they came about.
  uint64_t hash() const;

  // For the way between two processes of one job.
  std::vector<std::byte> to_bytes() const;
  static RowStore from_bytes(std::span<const std::byte> bytes);

 private:
  struct Slot {
    RowKey key;
    float* record;
  };

  class alignas(64) Bank {
   public:
    Bank() { rehash(2); }

    Slot* first_slot(RowKey key) const { return slots().data() + (scattered(key) >> shift_); }
    // The key's own, or the empty one that it would get.
    Slot* slot_of(RowKey key) const {
      Slot* slot = first_slot(key);
      while (slot->key != key && slot->key != 0)
        slot = slot == &slots().back() ? slots().data() : slot + 1;
      return slot;
    }
    float* add(RowKey key, int64_t floats);
    std::span<Slot> slots() const {
      return {reinterpret_cast<Slot*>(index_.data()), index_.size().count / sizeof(Slot)};
    }

   private:
    void rehash(size_t count);

    HostBuffer index_;
    int shift_ = 0;
    size_t used_ = 0;
    std::vector<HostBuffer> chunks_;
    std::span<float> unused_;  // Of the last chunk.
  };

  std::vector<int64_t> record_floats_;
  std::array<Bank, kBanks> banks_;
};

}  // namespace podemu
