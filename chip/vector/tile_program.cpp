#include "chip/vector/tile_program.h"

#include <algorithm>

#include "base/errors.h"
#include "chip/host_buffer.h"
#include "chip/runs.h"

namespace podemu {
namespace {

using Kind = Fusion::Op::Kind;

// Rounding a value that is already of its type would only cost time.
bool needs_narrowing(const Fusion& fusion, const Fusion::Op& op) {
  if (op.kind != Kind::Apply || is_comparison(op.function)) return false;
  switch (op.function) {
    case Function::Convert:
      return fusion.ops[op.operands[0]].type != op.type;
    case Function::Bitcast:
      return !is_float(op.type);
    case Function::Maximum:
    case Function::Minimum:
    case Function::And:
    case Function::Or:
    case Function::Select:
      return false;
    default:
      return true;
  }
}

}  // namespace

TileProgram::TileProgram(const Fusion& fusion, int64_t tile_elements)
    : columns_(fusion.columns),
      register_lanes_(round_up(tile_elements, kLaneGroup) + kLaneGroup),
      left_unrounded_(fusion.ops.size()) {
  for (const int op : fusion.outputs)
    left_unrounded_[op] =
        needs_narrowing(fusion, fusion.ops[op]) && fusion.ops[op].type == DType::BF16;
  if (std::ranges::any_of(fusion.ops, is_wide, &Fusion::Op::type)) register_lanes_ *= 2;
  for (const Fusion::Op& op : fusion.ops) {
    for (const int operand : op.operands) left_unrounded_[operand] = false;
  }
  // Until registers are allocated, a value's register is the number of its instruction.
  for (int op = 0; op < std::ssize(fusion.ops); ++op)
    register_of_op_.push_back(emit_op(fusion, op));
  std::vector<int> kept = fusion.outputs;
  for (int& value : kept) value = register_of_op_[value];
  avoid_copies(kept);
  allocate_registers(kept);
}

int TileProgram::emit(Instruction instruction) {
  instructions_.push_back(std::move(instruction));
  return static_cast<int>(instructions_.size()) - 1;
}

int TileProgram::emit_map(LaneMap map, std::vector<int> operands, const Fusion::Op& op) {
  if (map == nullptr) return operands[0];
  return emit({.per_row = op.per_row,
               .operands = std::move(operands),
               .map = map,
               .is_wide = is_wide(op.type)});
}

int TileProgram::emit_load(const Fusion::Op& op) {
  Instruction load{.action = op.kind == Kind::Load ? Action::Load : Action::Index,
                   .per_row = op.per_row,
                   .load = lane_loader(op.type),
                   .input = op.input,
                   .width = width(op.type),
                   .layout = op.layout.collapsed(),
                   .is_wide = is_wide(op.type)};
  // One value a row is loaded for all of the tile's rows at once, and then spread.
  Layout& layout = load.layout;
  if (op.per_row || layout.dims.size() == 1 || layout.strides.back() != 0 ||
      layout.dims.back() != columns_)
    return emit(load);
  layout = layout.picked(dim_range(0, std::ssize(layout.dims) - 1));
  load.per_row = true;
  return emit(
      {.action = Action::OverRows, .operands = {emit(load)}, .over_rows = lane_spreader(op.type)});
}

int TileProgram::emit_op(const Fusion& fusion, int index) {
  const Fusion::Op& op = fusion.ops[index];
  std::vector<int> operands = op.operands;
  for (int& operand : operands) operand = register_of_op_[operand];
  switch (op.kind) {
    case Kind::Load:
    case Kind::Index:
      return emit_load(op);
    case Kind::Apply: {
      const DType operand = fusion.ops[op.operands.back()].type;
      const int wide = emit_map(lane_map(op.function, operand, op.type), operands, op);
      if (!needs_narrowing(fusion, op) || left_unrounded_[index]) return wide;
      return emit_map(lane_narrower(op.type), {wide}, op);
    }
    case Kind::Spread:
      return emit(
          {.action = Action::OverRows, .operands = operands, .over_rows = lane_spreader(op.type)});
    case Kind::ReduceRow:
      if (fusion.columns <= kLongestFusedRow) {
        const int wide = emit({.action = Action::OverRows,
                               .per_row = true,
                               .operands = operands,
                               .over_rows = lane_reducer(op.function, op.type)});
        return emit_map(lane_narrower(op.type), {wide}, op);
      }
      [[fallthrough]];
    case Kind::ReduceColumn:
      break;
  }
  return operands[0];  // A reduction across tiles is finished by the caller, from its operand.
}

// A load that only maps read need not fill its register.
void TileProgram::avoid_copies(const std::vector<int>& wanted) {
  std::vector<bool> needs_register(instructions_.size());
  for (const int value : wanted) needs_register[value] = true;
  for (const Instruction& instruction : instructions_) {
    if (instruction.action == Action::Map) continue;
    for (const int value : instruction.operands) needs_register[value] = true;
  }
  for (size_t value = 0; value < instructions_.size(); ++value) {
    Instruction& load = instructions_[value];
    if (load.action != Action::Load || needs_register[value]) continue;
    if (load.layout.strides == Dims{0}) load.action = Action::LoadUniform;
    if (load.layout.strides.back() == 1 && load.width == sizeof(Lane)) {
      load.action = Action::LoadInPlace;
    }
  }
}

void TileProgram::allocate_registers(const std::vector<int>& wanted) {
  const int count = static_cast<int>(instructions_.size());
  std::vector<int> last_use(count);
  for (int at = 0; at < count; ++at) {
    for (const int value : instructions_[at].operands) last_use[value] = at;
  }
  for (const int value : wanted) last_use[value] = count;

  std::vector<int> free;
  for (int at = 0; at < count; ++at) {
    Instruction& instruction = instructions_[at];
    std::vector<int> free_afterwards;
    for (int& value : instruction.operands) {
      const Instruction& source = instructions_[value];
      if (last_use[value] == at) {
        last_use[value] = -1;
        // Only a lane-for-lane map can write over what it reads.
        const bool at_once = instruction.action == Action::Map &&
                             source.is_wide >= instruction.is_wide &&
                             source.action != Action::LoadUniform;
        (at_once ? free : free_afterwards).push_back(source.result);
      }
      value = source.result;
    }
    if (free.empty()) free.push_back(register_count_++);
    instruction.result = free.back();
    free.pop_back();
    free.insert(free.end(), free_afterwards.begin(), free_afterwards.end());
  }
  for (int& value : register_of_op_) value = instructions_[value].result;
}

TileProgram::Frame TileProgram::frame_for_this_thread() const {
  thread_local HostBuffer storage;
  thread_local std::vector<LaneOperand> registers;
  if (std::ssize(registers) < register_count_) registers.resize(register_count_);
  const Bytes size = Bytes{sizeof(Lane)} * register_lanes_ * register_count_;
  return {reinterpret_cast<Lane*>(storage.at_least(size)), registers.data()};
}

// Null unless the tile lies in one run of whole groups; maps would read past the end of any other.
const Lane* TileProgram::in_place(const Instruction& load, const std::byte* input, int64_t first,
                                  int64_t count) {
  const Layout& layout = load.layout;
  const bool is_one_run =
      layout.dims.size() == 1 || first % layout.dims.back() + count <= layout.dims.back();
  if (count % kLaneGroup != 0 || !is_one_run) return nullptr;
  return reinterpret_cast<const Lane*>(input) + layout.place_of(first);
}

void TileProgram::load(const Instruction& instruction, const std::byte* input, int64_t first,
                       int64_t count, Lane* lanes) const {
  const int64_t stride = instruction.layout.strides.back();
  instruction.layout.for_each_run(first, count, [&](int64_t done, int64_t place, int64_t length) {
    const std::byte* source = input + place * instruction.width;
    Lane* target = lanes + (instruction.is_wide ? 2 * done : done);
    if (stride == 1) {
      instruction.load(target, source, length);
    } else if (stride == 0 && !instruction.is_wide) {
      instruction.load(target, source, 1);
      fill_(target, *target, 0, length);
    } else {
      thread_local HostBuffer scratch;
      std::byte* dense = scratch.at_least({length * instruction.width});
      copy_run(dense, 1, source, stride, length, instruction.width);
      instruction.load(target, dense, length);
    }
  });
}

void TileProgram::evaluate(const Tile& tile, Inputs inputs, const Frame& frame) const {
  for (const Instruction& instruction : instructions_) {
    const int64_t first = instruction.per_row ? tile.row : tile.row * columns_ + tile.column;
    const int64_t count = instruction.per_row ? tile.rows : tile.rows * tile.columns;
    Lane* lanes = frame.storage + instruction.result * register_lanes_;
    LaneOperand result{lanes};
    std::array<LaneOperand, 3> operands;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      operands[i] = frame.registers[instruction.operands[i]];
    }
    switch (instruction.action) {
      case Action::LoadInPlace:
        result.lanes = in_place(instruction, inputs[instruction.input], first, count);
        if (result.lanes != nullptr) break;
        result.lanes = lanes;
        [[fallthrough]];
      case Action::Load:
        load(instruction, inputs[instruction.input], first, count, lanes);
        break;
      case Action::LoadUniform:
        load(instruction, inputs[instruction.input], 0, kLaneGroup, lanes);
        result.index_mask = 0;
        break;
      case Action::Index:
        instruction.layout.for_each_run(
            first, count, [&](int64_t done, int64_t place, int64_t length) {
              fill_(lanes + done, place, instruction.layout.strides.back(), length);
            });
        break;
      case Action::Map:
        instruction.map(lanes, operands.data(), count);
        break;
      case Action::OverRows:
        instruction.over_rows(lanes, operands[0].lanes, tile.rows, tile.columns);
        break;
    }
    frame.registers[instruction.result] = result;
  }
}

}  // namespace podemu
