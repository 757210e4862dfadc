#pragma once

#include <vector>

#include "chip/kernel.h"
#include "chip/vector/fusion.h"
#include "chip/vector/tile_program.h"
#include "chip/vector/transposer.h"

namespace podemu {

// The vector unit: runs a fusion in one pass over cache-sized tiles. Every op rounds to its own
// type, except that a reduction keeps its running result in 32 bits.
class VectorKernel final : public Kernel {
 public:
  explicit VectorKernel(Fusion fusion);

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override;
  Work work(const Hardware& hardware) const override;
  Bytes host_scratch() const override;
  bool can_overwrite(size_t input, size_t output) const override;

 private:
  // A task is a stack of tiles; tasks form a grid of bands (of rows) by strips (of columns).
  struct Tiling {
    int64_t tile_rows;
    int64_t tile_columns;
    int64_t band_rows;
    int64_t bands;
    int64_t strips;
  };

  // Reductions across tiles gather a partial result from each task, and combine them in order.
  enum class Finish : uint8_t { Store, LongRows, Columns };

  struct Output {
    int op;
    Finish finish;
    int64_t partials;  // Where its partial results start.
    int64_t width;
    int64_t lanes;  // In an element.
    LaneStorer store;
    LaneMap combine;
    RowsLoop reduce;
  };

  // An input that the host copies first.
  struct Transposed {
    int input;
    Transposer transposer;
  };

  // The fusion as the host runs it, with those copies as its first inputs.
  Fusion with_copies();
  static Tiling choose_tiling(const Fusion& fusion);
  int64_t padded_columns() const { return round_up(fusion_.columns, kLaneGroup); }
  void run_task(int64_t task, Inputs inputs, Outputs outputs, Lane* partials) const;
  void finish_reduction(const Output& output, Lane* partials, std::byte* result) const;

  Fusion fusion_;
  Tiling tiling_;
  std::vector<Transposed> transposed_;
  TileProgram program_;
  std::vector<Output> outputs_;
  int64_t partial_lanes_ = 0;
};

}  // namespace podemu
