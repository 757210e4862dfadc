// What the SIMD loops share. This guard lets Highway include it once for each instruction set.
#if defined(PODEMU_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PODEMU_SIMD_INL
#undef PODEMU_SIMD_INL
#else
#define PODEMU_SIMD_INL
#endif

#include <hwy/highway.h>

#include "chip/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, kLaneGroup>;
using Bits = hn::Vec<Tag<uint32_t>>;
using Floats = hn::Vec<Tag<float>>;

template <class T>
HWY_INLINE auto as(auto vector) {
  return hn::BitCast(Tag<T>(), vector);
}

template <class T>
HWY_INLINE auto splat(T value) {
  return hn::Set(Tag<T>(), value);
}

// Round to nearest even, subnormals to zero and every NaN to 7fc0, as measured on a v4.
HWY_INLINE Bits round_to_bf16(Bits x) {
  const Bits odd = hn::And(hn::ShiftRight<16>(x), splat(1U));
  const Bits rounded = hn::Add(hn::Add(x, splat(0x7fffU)), odd);
  const Bits kept = hn::IfThenElse(hn::Eq(hn::And(x, splat(0x7f800000U)), splat(0U)),
                                   splat(0x80000000U), splat(0xffff0000U));
  return hn::IfThenElse(hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(as<float>(x))),
                        splat(0x7fc00000U), hn::And(rounded, kept));
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
