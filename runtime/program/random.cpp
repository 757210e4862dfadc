#include "runtime/program/random.h"

#include <cmath>

#include "chip/layout.h"

namespace podemu {
namespace {

double wrapped(uint64_t number) { return static_cast<uint32_t>(number); }

// A bijection in which each input bit flips about half of the output's. The multipliers are those
// of Chris Wellons's lowbias32.
Value scramble(Value x) {
  x = (x ^ (x >> 16)) * 0x7feb352d;
  x = (x ^ (x >> 15)) * 0x846ca68b;
  return x ^ (x >> 16);
}

}  // namespace

Value random_key(ProgramBuilder& builder, uint64_t seed, uint32_t stream) {
  Value key = builder.scalar(DType::U32, 0x9e3779b9);
  for (const uint64_t word : {seed, seed >> 32, uint64_t{stream}})
    key = scramble(key + wrapped(word));
  return key;
}

Value random_bits(const Value& key, const Value& index) { return scramble(scramble(index) + key); }

Value random_unit(const Value& key, const Value& index) {
  const Value centred = convert(bitcast(random_bits(key, index), DType::S32), DType::F32);
  return centred * (std::sqrt(3.0) / 0x1p31);
}

Value global_index(ProgramBuilder& builder, const Dims& whole, const Dims& part,
                   const std::vector<Value>& which) {
  const Dims strides = Layout::dense(whole).strides;
  Value index = builder.scalar(DType::U32, 0);
  for (size_t dim = 0; dim < part.size(); ++dim)
    index = index + which[dim] * wrapped(part[dim] * strides[dim]);
  for (int64_t dim = 0; dim < std::ssize(part); ++dim) {
    index = index + builder.iota({DType::U32, part}, dim) * wrapped(strides[dim]);
  }
  return index;
}

Value index_across_chips(ProgramBuilder& builder, const Dims& dims) {
  const int64_t elements = product(dims);
  return reshape(
      global_index(builder, {elements * builder.chips()}, {elements}, {builder.partition_id()}),
      dims);
}

}  // namespace podemu
