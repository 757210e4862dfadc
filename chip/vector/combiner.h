#pragma once

#include "chip/vector/lanes.h"

namespace podemu {

// Combines arriving elements with a chip's own, as one hop of a reducing collective does. The
// result is rounded to the element type each time, because that is what travels on.
class Combiner {
 public:
  Combiner(Function reducer, DType type);

  // result[i] = own[i] (reducer) arriving[i]. `result` may be `own`.
  void operator()(std::byte* result, const std::byte* own, const std::byte* arriving,
                  int64_t count) const;

 private:
  int64_t width_;
  LaneLoader load_;
  LaneMap combine_;
  LaneMap narrow_;
  LaneStorer store_;
  LaneMap combine_in_memory_ = nullptr;  // For the types whose memory can be taken as lanes.
};

}  // namespace podemu
