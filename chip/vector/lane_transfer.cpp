// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_transfer.cpp"
#include <hwy/foreach_target.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

using Words = Tag<int32_t>;

// An element is stored as `Stored`, and sits `kShift` bits up in its lane.
template <class Stored, int kShift>
void widen(Lane* lanes, const std::byte* memory, int64_t count) {
  const Words words;
  const auto step = static_cast<int64_t>(hn::Lanes(words));
  const auto* elements = reinterpret_cast<const Stored*>(memory);
  int64_t i = 0;
  for (; i + step <= count; i += step) {
    const auto wide = hn::PromoteTo(words, hn::LoadU(hn::Rebind<Stored, Words>(), elements + i));
    hn::StoreU(hn::ShiftLeft<kShift>(wide), words, reinterpret_cast<int32_t*>(lanes + i));
  }
  for (; i < count; ++i) lanes[i] = static_cast<uint32_t>(int32_t{elements[i]}) << kShift;
}

void load_f16(Lane* lanes, const std::byte* memory, int64_t count) {
  widen<uint16_t, 0>(lanes, memory, count);
  const LaneOperand bits{lanes};
  over<uint32_t>([](Bits a) HWY_ATTR { return f16_of_bits(a); })(lanes, &bits, count);
}

enum class Before : uint8_t { Nothing, RoundToBf16, EncodeF16 };

template <class Stored, int kShift, Before kBefore = Before::Nothing>
void pack(std::byte* memory, const Lane* lanes, int64_t count) {
  const hn::Rebind<Stored, Words> stored;
  const auto step = static_cast<int64_t>(hn::Lanes(stored));
  auto* elements = reinterpret_cast<Stored*>(memory);
  const auto at = [&](int64_t index) HWY_ATTR {
    const Bits bits = hn::LoadU(Tag<uint32_t>(), lanes + index);
    if constexpr (kBefore == Before::EncodeF16) return bits_of_f16(as<float>(bits));
    return kBefore == Before::RoundToBf16 ? round_to_bf16(bits) : bits;
  };
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kShift == 16) {  // One shuffle picks the upper halves of two vectors.
    const hn::Repartition<Stored, Words> halves;
    for (; i + 2 * step <= count; i += 2 * step) {
      hn::StoreU(
          hn::ConcatOdd(halves, hn::BitCast(halves, at(i + step)), hn::BitCast(halves, at(i))),
          halves, elements + i);
    }
  }
#endif
  for (; i < count; i += step) {
    const auto narrow = hn::DemoteTo(stored, as<int32_t>(hn::ShiftRight<kShift>(at(i))));
    if (i + step <= count) {
      hn::StoreU(narrow, stored, elements + i);
    } else {
      std::array<Stored, kLaneGroup> last{};
      hn::StoreU(narrow, stored, last.data());
      std::copy_n(last.begin(), count - i, elements + i);
    }
  }
}

template <int kLanes>
void load_words(Lane* lanes, const std::byte* memory, int64_t count) {
  std::memcpy(lanes, memory, count * kLanes * sizeof(Lane));
}

template <int kLanes>
void store_words(std::byte* memory, const Lane* lanes, int64_t count) {
  std::memcpy(memory, lanes, count * kLanes * sizeof(Lane));
}

void fill(Lane* lanes, Lane first, Lane step, int64_t count) {
  const hn::RebindToUnsigned<Words> bits;
  const auto group = static_cast<uint32_t>(hn::Lanes(bits));
  auto values = hn::Add(hn::Set(bits, first), hn::Mul(hn::Iota(bits, 0), hn::Set(bits, step)));
  for (int64_t i = 0; i < count; i += group) {
    hn::StoreU(values, bits, lanes + i);
    values = hn::Add(values, hn::Set(bits, step * group));
  }
}

void spread(Lane* results, const Lane* lanes, int64_t rows, int64_t columns) {
  const auto step = static_cast<int64_t>(hn::Lanes(Words()));
  for (int64_t row = 0; row < rows; ++row) {
    const Bits value = splat(lanes[row]);
    for (int64_t i = 0; i < columns; i += step)
      hn::StoreU(value, Tag<uint32_t>(), results + row * columns + i);
  }
}

struct Movers {
  LaneLoader load;
  LaneStorer store;
};

template <class Stored, int kShift = 0>
constexpr Movers kMovers{widen<Stored, kShift>, pack<Stored, kShift>};

Movers movers(DType type) {
  switch (type) {
    case DType::Pred:
    case DType::U8:
      return kMovers<uint8_t>;
    case DType::S8:
      return kMovers<int8_t>;
    case DType::S16:
      return kMovers<int16_t>;
    case DType::U16:
      return kMovers<uint16_t>;
    case DType::BF16:
      return kMovers<uint16_t, 16>;
    case DType::F16:
      return {load_f16, pack<uint16_t, 0, Before::EncodeF16>};
    default:
      return is_wide(type) ? Movers{load_words<2>, store_words<2>}
                           : Movers{load_words<1>, store_words<1>};
  }
}

LaneLoader find_loader(DType type) { return movers(type).load; }
LaneStorer find_storer(DType type) { return movers(type).store; }
LaneStorer find_rounding_storer() { return pack<uint16_t, 16, Before::RoundToBf16>; }
LaneFiller find_filler() { return fill; }
RowsLoop find_spreader() { return spread; }

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

LaneLoader lane_loader(DType type) { return PODEMU_DISPATCH(find_loader)(type); }
LaneStorer lane_storer(DType type) { return PODEMU_DISPATCH(find_storer)(type); }
LaneStorer bf16_rounding_storer() { return PODEMU_DISPATCH(find_rounding_storer)(); }
RowsLoop lane_spreader(DType type) {
  return is_wide(type) ? wide_spreader() : PODEMU_DISPATCH(find_spreader)();
}
LaneFiller lane_filler() { return PODEMU_DISPATCH(find_filler)(); }

}  // namespace podemu
#endif
