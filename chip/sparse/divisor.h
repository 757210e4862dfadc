#pragma once

#include <bit>
#include <cstdint>

namespace podemu {

// For numbers from 0 up. Counts of cores and tiles are mostly powers of two, and a shift takes a
// fraction of a division's time.
class Divisor {
 public:
  explicit Divisor(int64_t value = 1)
      : value_(value),
        shift_(std::has_single_bit<uint64_t>(value) ? std::countr_zero<uint64_t>(value) : -1) {}

  int64_t value() const { return value_; }
  friend int64_t operator/(int64_t number, Divisor by) {
    return by.shift_ >= 0 ? number >> by.shift_ : number / by.value_;
  }
  friend int64_t operator%(int64_t number, Divisor by) {
    return by.shift_ >= 0 ? number & (by.value_ - 1) : number % by.value_;
  }

  bool operator==(const Divisor&) const = default;

 private:
  int64_t value_;
  int64_t shift_;
};

}  // namespace podemu
