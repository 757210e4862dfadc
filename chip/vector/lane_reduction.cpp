// Highway compiles this file once for each instruction set, by including it again.
#include "chip/vector/lanes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chip/vector/lane_reduction.cpp"
#include <hwy/foreach_target.h>

#include "chip/vector/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace podemu::HWY_NAMESPACE {

template <class T, class Op>
HWY_INLINE Lane reduce_row(const Lane* lanes, int64_t count) {
  const Tag<T> tag;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
  const LaneOperand row{lanes};
  auto sums = load<T>(row, 0);
  int64_t i = step;
  for (; i + 2 * step <= count; i += 2 * step) {
    sums = Op()(sums, Op()(load<T>(row, i), load<T>(row, i + step)));
  }
  for (; i < count; i += step) {
    sums = hn::IfThenElse(hn::FirstN(tag, count - i), Op()(sums, load<T>(row, i)), sums);
  }
  // Fold the lanes in halves. Rotating them keeps this in registers.
  for (int64_t half = step / 2; half > 0; half /= 2) {
    const auto from = hn::And(hn::Iota(Tag<int32_t>(), half), splat<int32_t>(step - 1));
    const auto upper = hn::TableLookupLanes(sums, hn::IndicesFromVec(tag, from));
    sums = hn::IfThenElse(hn::FirstN(tag, std::clamp<int64_t>(count - half, 0, half)),
                          Op()(sums, upper), sums);
  }
  return hn::GetLane(as<uint32_t>(sums));
}

template <class T, class Op>
void reduce_rows(Lane* results, const Lane* lanes, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    results[row] = reduce_row<T, Op>(lanes + row * columns, columns);
  }
}

LaneMap find_pair_map(Function reducer) {
  return with_reducer(reducer, []<class Op>(Op) HWY_ATTR {
    return over<uint32_t>([](Bits a, Bits b) HWY_ATTR {
      const Bits upper = splat(0xffff0000U);
      const Floats high = Op()(as<float>(hn::And(a, upper)), as<float>(hn::And(b, upper)));
      const Floats low = Op()(as<float>(hn::ShiftLeft<16>(a)), as<float>(hn::ShiftLeft<16>(b)));
      return hn::Or(round_to_bf16(as<uint32_t>(high)),
                    hn::ShiftRight<16>(round_to_bf16(as<uint32_t>(low))));
    });
  });
}

RowsLoop find_reducer(Function reducer, DType type) {
  return with_lane_type(type, [&]<class T>(T) HWY_ATTR {
    return with_reducer(reducer,
                        []<class Op>(Op) HWY_ATTR -> RowsLoop { return reduce_rows<T, Op>; });
  });
}

}  // namespace podemu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace podemu {

LaneMap bf16_pair_map(Function reducer) { return PODEMU_DISPATCH(find_pair_map)(reducer); }
RowsLoop lane_reducer(Function reducer, DType type) {
  return is_wide(type) ? wide_reducer(reducer, type) : PODEMU_DISPATCH(find_reducer)(reducer, type);
}

}  // namespace podemu
#endif
