#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "chip/sparse/table_layout.h"

namespace podemu {

// Each of the upper 40 bits depends on all of the number's.
constexpr uint64_t scattered(uint64_t number) {
  number *= 0x9e3779b97f4a7c15;
  return (number ^ number >> 32) * 0xd6e8feb86659fd93;
}

// Numbers keys in the order in which they first come. The chip sorts them for this; the host is
// quicker with a hash table that stays in its cache.
class DistinctKeys {
 public:
  // Forgets all, and makes room for `most` different ones.
  void reset(int64_t most) {
    constexpr int64_t kSlotsForAKey = 4;
    const uint64_t slots = std::bit_ceil<uint64_t>(std::max<int64_t>(most, 1) * kSlotsForAKey);
    slots_.assign(slots, -1);
    shift_ = std::countl_zero(slots) + 1;
    if (std::ssize(keys_) < most) keys_.resize(most);
    count_ = 0;
  }

  int32_t add(RowKey key) {
    for (size_t slot = scattered(key) >> shift_;; slot = (slot + 1) & (slots_.size() - 1)) {
      const int32_t number = slots_[slot];
      if (number < 0) {
        keys_[count_] = key;
        return slots_[slot] = static_cast<int32_t>(count_++);
      }
      if (keys_[number] == key) return number;
    }
  }

  // It adds the key too.
  bool is_new(RowKey key) {
    const int64_t known = count_;
    return add(key) == known;
  }

  int64_t size() const { return count_; }
  std::span<const RowKey> keys() const { return std::span(keys_).first(count_); }

 private:
  std::vector<int32_t> slots_;
  std::vector<RowKey> keys_;
  int64_t count_ = 0;
  int16_t shift_ = 0;
};

}  // namespace podemu
