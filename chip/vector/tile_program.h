#pragma once

#include <array>
#include <vector>

#include "chip/kernel.h"
#include "chip/vector/fusion.h"
#include "chip/vector/lanes.h"

namespace podemu {

// A part of a fusion's table: some whole rows, or a piece of one long row.
struct Tile {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

// A fusion compiled for tiles of a given size: SIMD loops between a few registers, each one tile
// large, which are reused so that they stay in the first-level cache.
class TileProgram {
 public:
  // One thread's registers.
  struct Frame {
    Lane* storage;
    LaneOperand* registers;
  };

  // The caller reads the lanes of the fusion's outputs after each tile.
  TileProgram(const Fusion& fusion, int64_t tile_elements);

  // Whether an output's rounding to bf16 is left to the caller's store, which saves a pass.
  bool is_left_unrounded(int op) const { return left_unrounded_[op]; }

  Frame frame_for_this_thread() const;
  void evaluate(const Tile& tile, Inputs inputs, const Frame& frame) const;

  // Valid until the next tile, and readable for a group of lanes past the end.
  const Lane* lanes_of(int op, const Frame& frame) const {
    return frame.registers[register_of_op_[op]].lanes;
  }

 private:
  enum class Action : uint8_t { Load, LoadUniform, LoadInPlace, Index, Map, OverRows };

  struct Instruction {
    Action action = Action::Map;
    bool per_row = false;
    int result = 0;
    std::vector<int> operands;
    LaneMap map = nullptr;
    RowsLoop over_rows = nullptr;
    LaneLoader load = nullptr;
    int input = 0;
    int64_t width = 0;
    Layout layout;
    bool is_wide = false;
  };

  int emit(Instruction instruction);
  int emit_map(LaneMap map, std::vector<int> operands, const Fusion::Op& op);
  int emit_op(const Fusion& fusion, int index);
  int emit_load(const Fusion::Op& op);
  void avoid_copies(const std::vector<int>& wanted);
  void allocate_registers(const std::vector<int>& wanted);
  static const Lane* in_place(const Instruction& load, const std::byte* input, int64_t first,
                              int64_t count);
  void load(const Instruction& instruction, const std::byte* input, int64_t first, int64_t count,
            Lane* lanes) const;

  int64_t columns_;
  int64_t register_lanes_;
  int register_count_ = 0;
  LaneFiller fill_ = lane_filler();
  std::vector<Instruction> instructions_;
  std::vector<int> register_of_op_;
  std::vector<bool> left_unrounded_;
};

}  // namespace podemu
