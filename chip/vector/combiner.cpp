#include "chip/vector/combiner.h"

#include <algorithm>
#include <array>

#include "base/units.h"
#include "chip/host_cpu.h"

namespace podemu {

Combiner::Combiner(Function reducer, DType type)
    : width_(width(type)),
      load_(lane_loader(type)),
      combine_(lane_map(reducer, type, type)),
      narrow_(lane_narrower(type)),
      store_(lane_storer(type)) {
  if (width_ >= int64_t{sizeof(Lane)}) combine_in_memory_ = combine_;
  if (type == DType::BF16) combine_in_memory_ = bf16_pair_map(reducer);
}

void Combiner::operator()(std::byte* result, const std::byte* own, const std::byte* arriving,
                          int64_t count) const {
  const FlushSubnormals flush;
  int64_t done = 0;
  if (combine_in_memory_ != nullptr) {
    const int64_t in_lane = ceil_div(sizeof(Lane), width_);
    const int64_t lanes = count / in_lane / kLaneGroup * kLaneGroup;
    done = lanes * in_lane;
    const std::array<LaneOperand, 2> operands{
        {{reinterpret_cast<const Lane*>(own)}, {reinterpret_cast<const Lane*>(arriving)}}};
    combine_in_memory_(reinterpret_cast<Lane*>(result), operands.data(), lanes);
  }
  constexpr int64_t kTile = 512;
  alignas(64) thread_local std::array<Lane, 2 * kTile> left;
  alignas(64) thread_local std::array<Lane, 2 * kTile> right;
  const std::array<LaneOperand, 2> operands{{{left.data()}, {right.data()}}};
  for (; done < count; done += kTile) {
    const int64_t length = std::min(kTile, count - done);
    load_(left.data(), own + done * width_, length);
    load_(right.data(), arriving + done * width_, length);
    combine_(left.data(), operands.data(), length);
    if (narrow_ != nullptr) narrow_(left.data(), operands.data(), length);
    store_(result + done * width_, left.data(), length);
  }
}

}  // namespace podemu
