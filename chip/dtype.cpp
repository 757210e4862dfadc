#include "chip/dtype.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "chip/vector/elements.h"
#include "chip/vector/lanes.h"

namespace podemu {
namespace {

struct TypeFacts {
  std::string_view name;
  int64_t width;
};

constexpr std::array<TypeFacts, 14> kTypes{{{"pred", 1},
                                            {"s8", 1},
                                            {"s16", 2},
                                            {"s32", 4},
                                            {"u8", 1},
                                            {"u16", 2},
                                            {"u32", 4},
                                            {"bf16", 2},
                                            {"f32", 4},
                                            {"s64", 8},
                                            {"tables", 4},
                                            {"u64", 8},
                                            {"f16", 2},
                                            {"f64", 8}}};

void require_elements(DType type) {
  if (type == DType::Tables) throw BadInput("tables are no array; read their rows with a lookup");
}

}  // namespace

std::string_view name(DType type) { return kTypes[static_cast<size_t>(type)].name; }

int64_t width(DType type) { return kTypes[static_cast<size_t>(type)].width; }

std::optional<DType> dtype_named(std::string_view text) {
  const auto* found = std::ranges::find(kTypes, text, &TypeFacts::name);
  const auto type = static_cast<DType>(found - kTypes.begin());
  return found == kTypes.end() || type == DType::Tables ? std::nullopt : std::optional(type);
}

DType parse_dtype(std::string_view text) {
  if (const auto type = dtype_named(lowercase(text)); type && *type <= DType::F32) return *type;
  throw BadInput("'{}' is not an element type; use f32, bf16, s8, s16, s32, u8, u16, u32 or pred",
                 text);
}

DType unsigned_type(DType type) {
  constexpr std::array kByWidth{DType::U8, DType::U16, DType::U32, DType::U64};
  return kByWidth[std::countr_zero(static_cast<uint64_t>(width(type)))];
}

double read_element(DType type, const std::byte* element) {
  require_elements(type);
  return with_element_type(type, [&]<class Element>(Element value) -> double {
    if constexpr (std::is_same_v<Element, float>) {
      std::array<Lane, kLaneGroup> lanes{};
      lane_loader(type)(lanes.data(), element, 1);
      return std::bit_cast<float>(lanes[0]);
    }
    std::memcpy(&value, element, sizeof value);
    return static_cast<double>(value);
  });
}

void write_element(DType type, std::byte* element, double value) {
  require_elements(type);
  if (type == DType::Pred) value = value != 0 ? 1 : 0;
  with_element_type(type, [&]<class Element>(Element /*sample*/) {
    const auto given = converted<Element>(value);
    if constexpr (std::is_same_v<Element, float>) {
      std::array<Lane, kLaneGroup> lanes{std::bit_cast<Lane>(given)};
      narrow_in_place(type, lanes.data(), 1);
      return lane_storer(type)(element, lanes.data(), 1);
    }
    std::memcpy(element, &given, sizeof given);
  });
}

}  // namespace podemu
