#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace podemu {

__extension__ using Int128 = __int128;

// An integer with a unit, so that bytes, cycles and time cannot be mixed up.
template <class Unit, class Count>
struct Quantity {
  Count count = 0;

  constexpr auto operator<=>(const Quantity&) const = default;
  constexpr Quantity& operator+=(Quantity other) {
    count += other.count;
    return *this;
  }
  constexpr Quantity& operator-=(Quantity other) {
    count -= other.count;
    return *this;
  }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return a += b; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return a -= b; }
  friend constexpr Quantity operator*(Quantity a, int64_t times) { return {a.count * times}; }
  friend constexpr Quantity operator/(Quantity a, int64_t parts) { return {a.count / parts}; }

  void serialize(auto& archive) { archive(count); }
};

using Bytes = Quantity<struct BytesUnit, int64_t>;
using Cycles = Quantity<struct CyclesUnit, int64_t>;
// 64 bits of picoseconds would last only 106 days.
using Picoseconds = Quantity<struct PicosecondsUnit, Int128>;
using BytesPerSecond = Quantity<struct BytesPerSecondUnit, int64_t>;

inline constexpr Bytes kKiB{int64_t{1} << 10};
inline constexpr Bytes kMiB{int64_t{1} << 20};
inline constexpr Bytes kGiB{int64_t{1} << 30};
inline constexpr Picoseconds kNanosecond{1'000};
inline constexpr Picoseconds kMicrosecond{1'000'000};
inline constexpr Picoseconds kMillisecond{1'000'000'000};
inline constexpr Picoseconds kSecond{1'000'000'000'000};
inline constexpr Picoseconds kLongestDuration =
    kSecond * 3'155'760'000;  // That is read: a century.
inline constexpr BytesPerSecond kMegabytePerSecond{1'000'000};

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// How long `count` things take at `per_second` of them a second, rounded up.
constexpr Picoseconds time_at_rate(Int128 count, int64_t per_second) {
  return {(count * kSecond.count + per_second - 1) / per_second};
}

constexpr Picoseconds operator/(Bytes size, BytesPerSecond rate) {
  return time_at_rate(size.count, rate.count);
}

constexpr double to_seconds(Picoseconds time) { return static_cast<double>(time.count) / 1e12; }

constexpr Picoseconds from_seconds(double seconds) { return {static_cast<Int128>(seconds * 1e12)}; }

// These throw BadInput. Units are read in any letter case.
Bytes parse_bytes(std::string_view text);           // 4096, 64MiB, 64M (binary), 1.5GB (decimal)
Picoseconds parse_duration(std::string_view text);  // 2.5ms, 1s, 10min

// Rounded, for people to read.
std::string to_string(Bytes size);
std::string to_string(Picoseconds time);

// Exact, so that parse_duration gives the same time back.
std::string to_exact_string(Picoseconds time);

}  // namespace podemu
