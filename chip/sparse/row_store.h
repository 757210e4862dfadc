#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "chip/host_buffer.h"
#include "chip/sparse/distinct_keys.h"
#include "chip/sparse/prefetch.h"

namespace podemu {

// How the host keeps a chip's tables: only the rows that have been updated. The others still have
// their first values, which follow from the seed. So terabytes of tables fit a laptop.
//
// A record is a row's values and then the optimizer's state. It never moves. Threads may insert at
// the same time if their keys are of different banks. Every key must be one of the chip's own.
class RowStore {
 public:
  static constexpr int kBanks = 8;
  // Ids whose marks share a cache line share a bank, so that threads do not fight over it.
  static int bank_of(RowKey key) { return static_cast<int>((key >> 9) * 0x9e3779b97f4a7c15 >> 61); }

  // What a chip's small tables take of the host from the start.
  static Bytes fixed_size(const TableLayout& layout);

  // It has no tables, and no key may be used.
  RowStore() = default;
  explicit RowStore(const TableLayout& layout) : RowStore(forms_of(layout)) {}

  bool is_for(const TableLayout& layout) const { return forms_ == forms_of(layout); }

  // Calls take(i, record) for key_at(i), for each i below `count`. The record is null if the row
  // has its first values.
  void find_each(size_t count, auto key_at, auto take) const {
    for (size_t i = 0; i < count;) {
      const int shard = shard_of(key_at(i));
      const Form form = forms_[shard];
      if (form.is_spread_out) {
        float* records = spread_records(form);
        const std::atomic<uint64_t>* marks = marks_.data() + form.first_mark;
        for (; i < count && shard_of(key_at(i)) == shard; ++i) {
          const int64_t place = form.place_of(id_of(key_at(i)));
          const bool is_there =
              (marks[place >> 6].load(std::memory_order_relaxed) >> (place & 63) & 1) != 0;
          take(i, is_there ? records + place * form.record_floats : nullptr);
        }
        continue;
      }
      const RowKey later = key_at(std::min<size_t>(i + kLinesAhead, count - 1));
      prefetch_line(banks_[bank_of(later)].first_slot(later));
      take(i, banks_[bank_of(key_at(i))].slot_of(key_at(i))->record);
      ++i;
    }
  }
  float* find(RowKey key) const {
    float* found = nullptr;
    find_each(
        1, [&](size_t /*i*/) { return key; }, [&](size_t /*i*/, float* record) { found = record; });
    return found;
  }
  // For a key that it has not. The caller fills the record. Throws JobFailure when the host runs
  // out of memory.
  float* insert(RowKey key);

  // In no particular order.
  void for_each(const std::function<void(RowKey, std::span<const float>)>& visit) const;
  // Equal for equal records, however they came about.
  uint64_t hash() const;

  // For the way between two processes of one job.
  std::vector<std::byte> to_bytes() const;
  static RowStore from_bytes(std::span<const std::byte> bytes);

 private:
  // A small shard is spread out: it has a place for each record, and a bit that says whether it is
  // there. That saves a cache miss on the way to each row. The others' keys are hashed.
  struct Form {
    int64_t record_floats = 0;
    bool is_spread_out = false;
    int64_t places = 0;
    int64_t first_float = 0;
    int64_t first_mark = 0;  // Of 64 bits.
    Divisor cores;           // Those that the shard is dealt out to.
    Divisor own_cores;

    int64_t end_float() const {
      return first_float + round_up(places * record_floats, kFloatsInLine);
    }
    int64_t end_mark() const { return first_mark + ceil_div(places, 64); }
    int64_t place_of(int64_t id) const {
      return cores.value() == own_cores.value() ? id
                                                : id / cores * own_cores.value() + id % own_cores;
    }
    bool operator==(const Form&) const = default;
  };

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

    std::vector<RowKey> keys;  // Also of the shards that are spread out.

   private:
    std::span<Slot> slots() const {
      return {reinterpret_cast<Slot*>(index_.data()), index_.size().count / sizeof(Slot)};
    }
    void rehash(size_t count);

    HostBuffer index_;
    int shift_ = 0;
    size_t used_ = 0;

    std::vector<HostBuffer> chunks_;
    std::span<float> unused_;  // Of the last chunk.
  };

  explicit RowStore(std::vector<Form> forms);
  static std::vector<Form> forms_of(const TableLayout& layout);

  float* spread_records(const Form& form) const {
    return reinterpret_cast<float*>(spread_.data()) + form.first_float;
  }

  std::vector<Form> forms_;  // By shard.
  HostBuffer spread_;
  std::vector<std::atomic<uint64_t>> marks_;
  std::array<Bank, kBanks> banks_;
};

}  // namespace podemu
