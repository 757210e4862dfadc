#pragma once

#include <cstddef>
#include <cstdint>

#include "chip/dtype.h"
#include "chip/vector/function.h"

// The SIMD loops of the vector unit, picked at run time for the host's CPU.
//
// As on the TPU, every element is held in a 32-bit lane: bf16 and f16 as the f32 of the same value,
// narrow integers extended, pred as 0 or 1. One of 64 bits takes two lanes. Loops work in whole
// groups, so an array needs room up to the next multiple of kLaneGroup elements. Loops never touch
// `memory` past its end.

namespace podemu {

using Lane = uint32_t;

inline constexpr int64_t kLaneGroup = 16;

constexpr int64_t lanes_in(DType type) { return is_wide(type) ? 2 : 1; }

struct LaneOperand {
  const Lane* lanes = nullptr;
  int64_t index_mask = -1;  // Zero, if one group of equal lanes stands for all.
};

using LaneMap = void (*)(Lane* result, const LaneOperand* operands, int64_t count);
using RowsLoop = void (*)(Lane* results, const Lane* lanes, int64_t rows, int64_t columns);
using LaneLoader = void (*)(Lane* lanes, const std::byte* memory, int64_t count);
using LaneStorer = void (*)(std::byte* memory, const Lane* lanes, int64_t count);
// Sets lane i to first + i * step. It may write a whole group past `count`.
using LaneFiller = void (*)(Lane* lanes, Lane first, Lane step, int64_t count);

// Computes at full lane width; follow it with lane_narrower. Null, if the lanes need no change.
LaneMap lane_map(Function function, DType operand, DType result);
LaneMap lane_conversion(DType from, DType to);
LaneMap lane_bitcast(DType from, DType to);
// Rounds or wraps lanes to the values of `type`. Null, if that fills the lane.
LaneMap lane_narrower(DType type);
// Applies a reducer to lanes that each hold two bf16, as they lie in memory, and rounds.
LaneMap bf16_pair_map(Function reducer);
RowsLoop lane_reducer(Function reducer, DType type);
LaneLoader lane_loader(DType type);
LaneStorer lane_storer(DType type);
// Rounds f32 lanes and stores them, in one pass.
LaneStorer bf16_rounding_storer();
LaneFiller lane_filler();
// Fills each row of `results` with one of `lanes`. It may write a whole group past the end.
RowsLoop lane_spreader(DType type);

// What the above fall back on: plain loops, for 64 bits and for what SIMD hardware lacks.
LaneMap plain_map(Function function, DType type);
LaneMap plain_conversion(DType from, DType to);
RowsLoop wide_reducer(Function reducer, DType type);
RowsLoop wide_spreader();

inline void narrow_in_place(DType type, Lane* lanes, int64_t count) {
  const LaneOperand operand{lanes};
  if (const LaneMap narrow = lane_narrower(type)) narrow(lanes, &operand, count);
}

}  // namespace podemu
