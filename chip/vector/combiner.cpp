#include "chip/vector/combiner.h"

#include <algorithm>
#include <array>

#include "chip/host_cpu.h"

namespace podemu {

Combiner::Combiner(Function reducer, DType type)
    : width_(width(type)),
      load_(lane_loader(type)),
      combine_(lane_map(reducer, type, type)),
      narrow_(lane_narrower(type)),
      store_(lane_storer(type)) {}

void Combiner::operator()(std::byte* result, const std::byte* own, const std::byte* arriving,
                          int64_t count) const {
  const FlushSubnormals flush;
  int64_t done = 0;
  if (width_ == sizeof(Lane)) {  // The elements are lanes already.
    done = count / kLaneGroup * kLaneGroup;
    const std::array<LaneOperand, 2> operands{
        {{reinterpret_cast<const Lane*>(own)}, {reinterpret_cast<const Lane*>(arriving)}}};
    combine_(reinterpret_cast<Lane*>(result), operands.data(), done);
  }
  constexpr int64_t kTile = 512;
  alignas(64) thread_local std::array<Lane, kTile> left;
  alignas(64) thread_local std::array<Lane, kTile> right;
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
