// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_conversion.cpp"
#include <hwy/foreach_target.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

HWY_INLINE Floats unsigned_to_float(Bits x) {
  const Floats high = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::ShiftRight<16>(x)));
  const Floats low = hn::ConvertTo(Tag<float>(), as<int32_t>(hn::And(x, splat(0xffffU))));
  return hn::Add(hn::Mul(high, splat(65536.0F)), low);
}

// Adding a power of two whose last place is that of the f16 does the rounding.
HWY_INLINE Floats round_to_f16(Floats x) {
  const Floats power = as<float>(hn::And(as<uint32_t>(x), splat(0x7f800000U)));
  const Floats shift =
      hn::Mul(hn::Min(hn::Max(power, splat(0x1p-14F)), splat(0x1p16F)), splat(0x1p13F));
  const Floats rounded = hn::Sub(hn::Add(hn::Abs(x), shift), shift);
  return hn::CopySign(hn::IfThenElse(hn::Ge(rounded, splat(0x1p16F)),
                                     splat(std::numeric_limits<float>::infinity()), rounded),
                      x);
}

// As `converted` does.
template <class Integer>
LaneMap saturating() {
  return over<float>([](Floats a) HWY_ATTR {
    using Limits = std::numeric_limits<Integer>;
    const auto fits =
        hn::RebindMask(Tag<int32_t>(), hn::Lt(a, splat<float>(static_cast<float>(Limits::max()))));
    const auto whole = hn::ConvertTo(Tag<int32_t>(), hn::Max(a, splat<float>(Limits::min())));
    return hn::IfThenElse(fits, whole, splat<int32_t>(Limits::max()));
  });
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
  if (is_float(to))
    return over<int32_t>([](auto a) HWY_ATTR { return hn::ConvertTo(Tag<float>(), a); });
  if (to == DType::U32) return plain_conversion(from, to);
  if (to == DType::S32) return saturating<int32_t>();
  if (is_signed_integer(to)) return to == DType::S8 ? saturating<int8_t>() : saturating<int16_t>();
  return to == DType::U8 ? saturating<uint8_t>() : saturating<uint16_t>();
}

LaneMap find_bitcast(DType from, DType to) {
  if (from == to) return nullptr;
  if (from == DType::F16) return over<float>([](Floats a) HWY_ATTR { return bits_of_f16(a); });
  if (to == DType::F16) return over<uint32_t>([](Bits a) HWY_ATTR { return f16_of_bits(a); });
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
    case DType::F16:
      return over<float>([](Floats a) HWY_ATTR { return round_to_f16(a); });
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

LaneMap lane_conversion(DType from, DType to) {
  if (!is_wide(from) && !is_wide(to)) return PODEMU_DISPATCH(find_conversion)(from, to);
  return from == to ? nullptr : plain_conversion(from, to);
}
LaneMap lane_bitcast(DType from, DType to) { return PODEMU_DISPATCH(find_bitcast)(from, to); }
LaneMap lane_narrower(DType type) { return PODEMU_DISPATCH(find_narrower)(type); }

}  // namespace podemu
#endif
