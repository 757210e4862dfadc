#include "chip/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "chip/vector/lanes.h"

namespace podemu {
namespace {

struct TypeFacts {
  std::string_view name;
  int64_t width;
};

constexpr std::array<TypeFacts, 11> kTypes{{{"pred", 1},
                                            {"s8", 1},
                                            {"s16", 2},
                                            {"s32", 4},
                                            {"u8", 1},
                                            {"u16", 2},
                                            {"u32", 4},
                                            {"bf16", 2},
                                            {"f32", 4},
                                            {"s64", 8},
                                            {"tables", 4}}};

Lane integer_lane(DType type, double value) {
  if (type == DType::Pred) return value != 0 ? 1 : 0;
  const double span = std::ldexp(1.0, static_cast<int>(8 * width(type)));
  const double lowest = is_signed_integer(type) ? -span / 2 : 0;
  const double highest = lowest + span - 1;
  return static_cast<int64_t>(std::isnan(value) ? highest : std::clamp(value, lowest, highest));
}

void require_elements(DType type) {
  if (type == DType::Tables) throw BadInput("tables are no array; read their rows with a lookup");
}

}  // namespace

std::string_view name(DType type) { return kTypes[static_cast<size_t>(type)].name; }

int64_t width(DType type) { return kTypes[static_cast<size_t>(type)].width; }

DType parse_dtype(std::string_view text) {
  for (size_t i = 0; !is_for_embeddings(static_cast<DType>(i)); ++i) {
    if (kTypes[i].name == lowercase(text)) return static_cast<DType>(i);
  }
  throw BadInput("'{}' is not an element type; use f32, bf16, s8, s16, s32, u8, u16, u32 or pred",
                 text);
}

double read_element(DType type, const std::byte* element) {
  require_elements(type);
  if (type == DType::S64) return static_cast<double>(*reinterpret_cast<const int64_t*>(element));
  std::array<Lane, kLaneGroup> lanes{};
  lane_loader(type)(lanes.data(), element, 1);
  if (is_float(type)) return std::bit_cast<float>(lanes[0]);
  return is_signed_integer(type) ? static_cast<double>(static_cast<int32_t>(lanes[0])) : lanes[0];
}

void write_element(DType type, std::byte* element, double value) {
  require_elements(type);
  if (type == DType::S64) {
    const bool fits = value < 0x1p63;
    *reinterpret_cast<int64_t*>(element) =
        fits ? static_cast<int64_t>(std::max(value, -0x1p63)) : INT64_MAX;
    return;
  }
  std::array<Lane, kLaneGroup> lanes{};
  lanes[0] =
      is_float(type) ? std::bit_cast<Lane>(static_cast<float>(value)) : integer_lane(type, value);
  narrow_in_place(type, lanes.data(), 1);
  lane_storer(type)(element, lanes.data(), 1);
}

}  // namespace podemu
