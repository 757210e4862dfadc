#include "base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

struct Suffix {
  std::string_view name;
  int64_t scale;
};

// In both tables, the units that are printed come first, smallest to largest.
constexpr size_t kPrintedUnits = 5;
constexpr std::array<Suffix, 14> kByteSuffixes{{{"B", 1},
                                                {"KiB", kKiB.count},
                                                {"MiB", kMiB.count},
                                                {"GiB", kGiB.count},
                                                {"TiB", kGiB.count << 10},
                                                {"", 1},
                                                {"K", kKiB.count},
                                                {"M", kMiB.count},
                                                {"G", kGiB.count},
                                                {"T", kGiB.count << 10},
                                                {"kB", 1'000},
                                                {"MB", 1'000'000},
                                                {"GB", 1'000'000'000},
                                                {"TB", 1'000'000'000'000}}};
constexpr std::array<Suffix, 8> kTimeSuffixes{{{"ps", 1},
                                               {"ns", 1'000},
                                               {"us", 1'000'000},
                                               {"ms", 1'000'000'000},
                                               {"s", 1'000'000'000'000},
                                               {"min", 60'000'000'000'000},
                                               {"h", 3'600'000'000'000'000},
                                               {"d", 86'400'000'000'000'000}}};

// Reads a decimal number and its unit in integer arithmetic, because emulated time is exact.
std::optional<Int128> parse_scaled(std::string_view text, std::span<const Suffix> suffixes) {
  constexpr size_t kMostDigits = 21;  // Times the largest scale, this still fits 127 bits.
  text = trim(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const size_t points = std::ranges::count(number, '.');
  if (points > 1 || number.size() == points || number.size() - points > kMostDigits) return {};

  Int128 digits = 0;
  Int128 divisor = 1;
  for (size_t i = 0; i < number.size(); ++i) {
    if (number[i] == '.') continue;
    digits = digits * 10 + (number[i] - '0');
    if (i > number.find('.')) divisor *= 10;
  }
  const std::string unit = lowercase(trim(text.substr(number.size())));
  for (const Suffix& suffix : suffixes) {
    if (lowercase(suffix.name) == unit) return digits * suffix.scale / divisor;
  }
  return digits == 0 && unit.empty() ? std::optional<Int128>(0) : std::nullopt;
}

std::string rounded(Int128 count, std::span<const Suffix> suffixes) {
  Suffix unit = suffixes.front();
  for (const Suffix& larger : suffixes.first(kPrintedUnits)) {
    if (std::max(count, -count) >= larger.scale) unit = larger;
  }
  const double value = static_cast<double>(count) / static_cast<double>(unit.scale);
  return value < 1e4 ? fmt::format("{:.4g} {}", value, unit.name)
                     : fmt::format("{:.0f} {}", value, unit.name);
}

}  // namespace

Bytes parse_bytes(std::string_view text) {
  const auto count = parse_scaled(text, kByteSuffixes);
  if (!count || *count > Int128{1} << 50) {
    throw BadInput("'{}' is not a size up to 1024 TiB; write it like 4096, 64MiB or 1.5GB", text);
  }
  return {static_cast<int64_t>(*count)};
}

Picoseconds parse_duration(std::string_view text) {
  const auto count = parse_scaled(text, kTimeSuffixes);
  if (!count || *count > kLongestDuration.count) {
    throw BadInput(
        "'{}' is not a duration up to a century; write a number and a unit (ps, ns, us, ms, s, "
        "min, h, d), like 2.5ms",
        text);
  }
  return {*count};
}

std::string to_string(Bytes size) { return rounded(size.count, kByteSuffixes); }

std::string to_string(Picoseconds time) { return rounded(time.count, kTimeSuffixes); }

std::string to_exact_string(Picoseconds time) {
  Suffix unit = kTimeSuffixes.front();
  for (const Suffix& larger : std::span(kTimeSuffixes).first(kPrintedUnits)) {
    if (time.count % larger.scale == 0) unit = larger;
  }
  return fmt::format("{}{}", time.count / unit.scale, unit.name);
}

}  // namespace podemu
