// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <algorithm>
#include <bit>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_conversion.cpp"
#include <hwy/foreach_target.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

// Truncates and saturates. NaN gives the largest value, as on a v4.
template <class Integer>
Lane saturate(float x) {
  using Limits = std::numeric_limits<Integer>;
  if (!(x < static_cast<float>(Limits::max()))) return Limits::max();
  return static_cast<int64_t>(std::max(x, static_cast<float>(Limits::min())));
}

template <class Integer>
void floats_to_integers(Lane* result, const LaneOperand* operands, int64_t count) {
  const LaneOperand operand = operands[0];
  for (int64_t i = 0; i < count; ++i) {
    result[i] = saturate<Integer>(std::bit_cast<float>(operand.lanes[i & operand.index_mask]));
  }
}

HWY_INLINE Floats unsigned_to_float(Bits x) {
  const Floats high = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::ShiftRight<16>(x)));
  const Floats low = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::And(x, splat(0xffffU))));
  return hn::Add(hn::Mul(high, splat(65536.0F)), low);
}

LaneMap find_conversion(DType from, DType to) {
  if (to == DType::Pred) {
    return with_lane_type(from, []<class T>(T) HWY_ATTR {
      return over<T>([](auto a) HWY_ATTR { return as_pred(hn::Not(hn::Eq(a, splat(T{})))); });
    });
  }
  if (is_float(from) == is_float(to)) return nullptr;
  if (from == DType::U32)
    return over<uint32_t>([](Bits a) HWY_ATTR { return unsigned_to_float(a); });
  switch (to) {
    case DType::S8:
      return floats_to_integers<int8_t>;
    case DType::S16:
      return floats_to_integers<int16_t>;
    case DType::S32:
      return floats_to_integers<int32_t>;
    case DType::U8:
      return floats_to_integers<uint8_t>;
    case DType::U16:
      return floats_to_integers<uint16_t>;
    case DType::U32:
      return floats_to_integers<uint32_t>;
    default:
      return over<int32_t>([](auto a) HWY_ATTR { return hn::ConvertTo(Tag<float>(), a); });
  }
}

LaneMap find_bitcast(DType from, DType to) {
  if (from == to) return nullptr;
  if (from == DType::BF16)
    return over<uint32_t>([](Bits a) HWY_ATTR { return hn::ShiftRight<16>(a); });
  if (to == DType::BF16)
    return over<uint32_t>([](Bits a) HWY_ATTR { return hn::ShiftLeft<16>(a); });
  return nullptr;
}

LaneMap find_narrower(DType type) {
  switch (type) {
    case DType::Pred:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(1U)); });
    case DType::S8:
      return over<int32_t>([](auto a)
                               HWY_ATTR { return hn::ShiftRight<24>(hn::ShiftLeft<24>(a)); });
    case DType::S16:
      return over<int32_t>([](auto a)
                               HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(a)); });
    case DType::U8:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(0xffU)); });
    case DType::U16:
      return over<uint32_t>([](Bits a) HWY_ATTR { return hn::And(a, splat(0xffffU)); });
    case DType::BF16:
      return over<uint32_t>([](Bits a) HWY_ATTR { return round_to_bf16(a); });
    default:
      return nullptr;
  }
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

LaneMap lane_conversion(DType from, DType to) { return PODEMU_DISPATCH(find_conversion)(from, to); }
LaneMap lane_bitcast(DType from, DType to) { return PODEMU_DISPATCH(find_bitcast)(from, to); }
LaneMap lane_narrower(DType type) { return PODEMU_DISPATCH(find_narrower)(type); }

}  // namespace podemu
#endif
