// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_transfer.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<int32_t, kLaneGroup>;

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

template <class Stored, int kShift>
void pack(std::byte* memory, const Lane* lanes, int64_t count) {
  const Words words;
  const hn::RebindToUnsigned<Words> bits;
  const hn::Rebind<Stored, Words> stored;
  const auto step = static_cast<int64_t>(hn::Lanes(words));
  auto* elements = reinterpret_cast<Stored*>(memory);
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kShift == 16) {  // One shuffle picks the upper halves of two vectors.
    const hn::Repartition<Stored, Words> halves;
    for (; i + 2 * step <= count; i += 2 * step) {
      const auto first = hn::BitCast(halves, hn::LoadU(bits, lanes + i));
      const auto second = hn::BitCast(halves, hn::LoadU(bits, lanes + i + step));
      hn::StoreU(hn::ConcatOdd(halves, second, first), halves, elements + i);
    }
  }
#endif
  for (; i + step <= count; i += step) {
    const auto wide = hn::ShiftRight<kShift>(hn::LoadU(bits, lanes + i));
    hn::StoreU(hn::DemoteTo(stored, hn::BitCast(words, wide)), stored, elements + i);
  }
  for (; i < count; ++i) elements[i] = static_cast<Stored>(lanes[i] >> kShift);
}

void load_words(Lane* lanes, const std::byte* memory, int64_t count) {
  std::memcpy(lanes, memory, count * sizeof(Lane));
}

void store_words(std::byte* memory, const Lane* lanes, int64_t count) {
  std::memcpy(memory, lanes, count * sizeof(Lane));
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
    default:
      return {load_words, store_words};
  }
}

LaneLoader find_loader(DType type) { return movers(type).load; }
LaneStorer find_storer(DType type) { return movers(type).store; }
LaneFiller find_filler() { return fill; }

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

HWY_EXPORT(find_loader);
HWY_EXPORT(find_storer);
HWY_EXPORT(find_filler);

LaneLoader lane_loader(DType type) { return HWY_DYNAMIC_DISPATCH(find_loader)(type); }
LaneStorer lane_storer(DType type) { return HWY_DYNAMIC_DISPATCH(find_storer)(type); }
LaneFiller lane_filler() { return HWY_DYNAMIC_DISPATCH(find_filler)(); }

}  // namespace podemu
#endif
