#pragma once

#include <cstdint>

#include "runtime/program/builder.h"

// Generated data, made of ordinary ops. A value depends only on its key and its index, so it is the
// same on whichever chip it is made.

namespace podemu {

// A u32 scalar. Each `stream` of a seed gives unrelated values.
Value random_key(ProgramBuilder& builder, uint64_t seed, uint32_t stream);

// 32 bits for each u32 index. The result can serve as a key in its turn.
Value random_bits(const Value& key, const Value& index);

// An f32 with mean 0 and variance 1 for each u32 index, uniformly distributed.
Value random_unit(const Value& key, const Value& index);

// As u32, the row-major index in an array of dimensions `whole` of each element of one part of it.
// That part has the dimensions `part`, and is number which[d] along each dimension d.
Value global_index(ProgramBuilder& builder, const Dims& whole, const Dims& part,
                   const std::vector<Value>& which);

// The same for equal arrays, one on each chip, taken in the order of the chips.
Value index_across_chips(ProgramBuilder& builder, const Dims& dims);

}  // namespace podemu
