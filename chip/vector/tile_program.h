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

  // `wanted` are the ops whose lanes the caller reads after each tile.
  TileProgram(const Fusion& fusion, const std::vector<int>& wanted, int64_t tile_elements);

  Frame frame_for_this_thread() const;
  void evaluate(const Tile& tile, Inputs inputs, const Frame& frame) const;

  // Valid until the next tile, and readable for a group of lanes past the end.
  const Lane* lanes_of(int op, const Frame& frame) const {
    return frame.registers[register_of_op_[op]].lanes;
  }

 private:
  enum class Action : uint8_t { Load, LoadUniform, LoadInPlace, Index, Map, Spread, Reduce };

  struct Instruction {
    Action action = Action::Map;
    bool per_row = false;
    int result = 0;
    std::vector<int> operands;
    LaneMap map = nullptr;
    LaneReducer reduce = nullptr;
    LaneLoader load = nullptr;
    int input = 0;
    int64_t width = 0;
    Layout layout;
  };

  int emit(Instruction instruction);
  int emit_map(LaneMap map, std::vector<int> operands, bool per_row);
  int emit_op(const Fusion& fusion, const Fusion::Op& op);
  void avoid_copies(const std::vector<int>& wanted);
  void allocate_registers(const std::vector<int>& wanted);
  void load(const Instruction& instruction, const std::byte* input, int64_t first, int64_t count,
            Lane* lanes) const;

  int64_t columns_;
  int64_t register_lanes_;
  int register_count_ = 0;
  LaneFiller fill_ = lane_filler();
  std::vector<Instruction> instructions_;
  std::vector<int> register_of_op_;
};

}  // namespace podemu
