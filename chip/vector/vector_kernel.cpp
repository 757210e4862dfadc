#include "chip/vector/vector_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "chip/host_buffer.h"
#include "chip/host_cpu.h"

namespace podemu {
namespace {

using Kind = Fusion::Op::Kind;

constexpr int64_t kTileElements = 1024;  // 4 KiB a register: ten fit a first-level cache.
constexpr int64_t kTilesInTask = 32;

}  // namespace

Fusion Fusion::conversion(const Layout& layout, const std::vector<DType>& types) {
  Fusion fusion{.rows = layout.elements()};
  int last = fusion.add({.kind = Kind::Load, .type = types[0], .layout = layout});
  for (const DType type : std::span(types).subspan(1)) {
    last = fusion.add({.kind = Kind::Apply, .type = type, .operands = {last}});
  }
  fusion.outputs = {last};
  return fusion;
}

VectorKernel::Tiling VectorKernel::choose_tiling(const Fusion& fusion) {
  const int64_t tile_columns = std::min(fusion.columns, kLongestFusedRow);
  const int64_t tile_rows = std::max<int64_t>(1, kTileElements / tile_columns);
  const int64_t band_rows = tile_rows * kTilesInTask;
  return {tile_rows, tile_columns, band_rows, ceil_div(fusion.rows, band_rows),
          ceil_div(fusion.columns, tile_columns)};
}

Fusion VectorKernel::with_copies() {
  Fusion fusion = fusion_;
  std::vector<Fusion::Op*> others;
  for (Fusion::Op& op : fusion.ops) {
    if (op.kind != Kind::Load) continue;
    if (const auto transposer = Transposer::of(op.layout, op.type)) {
      transposed_.push_back({std::exchange(op.input, transposed_.size()), *transposer});
      op.layout = Layout::dense(op.layout.dims);
    } else {
      others.push_back(&op);
    }
  }
  for (Fusion::Op* op : others) op->input += static_cast<int>(transposed_.size());
  return fusion;
}

Bytes VectorKernel::host_scratch() const {
  Bytes size;
  for (const Transposed& copy : transposed_)
    size += {round_up(copy.transposer.size().count, kBufferAlignment)};
  return size;
}

VectorKernel::VectorKernel(Fusion fusion)
    : fusion_(std::move(fusion)),
      tiling_(choose_tiling(fusion_)),
      program_(with_copies(), tiling_.tile_rows * tiling_.tile_columns) {
  for (const int index : fusion_.outputs) {
    const Fusion::Op& op = fusion_.ops[index];
    Output output{index,          Finish::Store,     partial_lanes_,
                  width(op.type), lanes_in(op.type), lane_storer(op.type)};
    if (program_.is_left_unrounded(index)) output.store = bf16_rounding_storer();
    if (op.kind == Kind::ReduceColumn) {
      output.finish = Finish::Columns;
      output.combine = lane_map(op.function, op.type, op.type);
      partial_lanes_ += tiling_.bands * padded_columns() * output.lanes;
    } else if (op.kind == Kind::ReduceRow && tiling_.strips > 1) {
      output.finish = Finish::LongRows;
      output.reduce = lane_reducer(op.function, op.type);
      partial_lanes_ +=
          (round_up(fusion_.rows * tiling_.strips, kLaneGroup) + kLaneGroup) * output.lanes;
    }
    outputs_.push_back(output);
  }
}

void VectorKernel::run(Inputs inputs, Outputs outputs, Workers& workers) const {
  std::vector<const std::byte*> all_inputs;
  if (!transposed_.empty()) {
    thread_local HostBuffer copies;
    std::byte* next = copies.at_least(host_scratch());
    for (const auto& [input, transposer] : transposed_) {
      transposer.run(inputs[input], next, workers);
      all_inputs.push_back(
          std::exchange(next, next + round_up(transposer.size().count, kBufferAlignment)));
    }
    all_inputs.append_range(inputs);
    inputs = all_inputs;
  }
  thread_local HostBuffer scratch;
  auto* partials = reinterpret_cast<Lane*>(scratch.at_least(Bytes{sizeof(Lane)} * partial_lanes_));
  const auto run_one = [&](int64_t task) { run_task(task, inputs, outputs, partials); };
  workers.parallel_for(tiling_.bands * tiling_.strips,
                       std::ref(run_one));  // So as not to allocate.
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].finish == Finish::Store) continue;
    finish_reduction(outputs_[i], partials + outputs_[i].partials, outputs[i]);
  }
}

void VectorKernel::run_task(int64_t task, Inputs inputs, Outputs outputs, Lane* partials) const {
  const FlushSubnormals flush;
  const TileProgram::Frame frame = program_.frame_for_this_thread();
  const int64_t band = task / tiling_.strips;
  const int64_t strip = task % tiling_.strips;
  const int64_t first_row = band * tiling_.band_rows;
  const int64_t end_row = std::min(fusion_.rows, first_row + tiling_.band_rows);
  Tile tile{.column = strip * tiling_.tile_columns};
  tile.columns = std::min(tiling_.tile_columns, fusion_.columns - tile.column);

  for (tile.row = first_row; tile.row < end_row; tile.row += tile.rows) {
    tile.rows = std::min(tiling_.tile_rows, end_row - tile.row);
    program_.evaluate(tile, inputs, frame);
    // Outputs are written only once the whole tile is read, so they may lie on top of inputs.
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Output& output = outputs_[i];
      const Lane* lanes = program_.lanes_of(output.op, frame);
      if (output.finish == Finish::LongRows) {
        output.reduce(
            partials + output.partials + (tile.row * tiling_.strips + strip) * output.lanes, lanes,
            1, tile.columns);
      } else if (output.finish == Finish::Columns) {
        Lane* sums =
            partials + output.partials + (band * padded_columns() + tile.column) * output.lanes;
        if (tile.row == first_row) std::copy_n(lanes, tile.columns * output.lanes, sums);
        for (int64_t row = tile.row == first_row ? 1 : 0; row < tile.rows; ++row) {
          const std::array<LaneOperand, 2> operands{
              {{sums}, {lanes + row * tile.columns * output.lanes}}};
          output.combine(sums, operands.data(), tile.columns);
        }
      } else if (fusion_.ops[output.op].per_row) {
        output.store(outputs[i] + tile.row * output.width, lanes, tile.rows);
      } else {
        const int64_t first = tile.row * fusion_.columns + tile.column;
        output.store(outputs[i] + first * output.width, lanes, tile.rows * tile.columns);
      }
    }
  }
}

void VectorKernel::finish_reduction(const Output& output, Lane* partials, std::byte* result) const {
  const FlushSubnormals flush;
  if (output.finish == Finish::LongRows) {
    output.reduce(partials, partials, fusion_.rows, tiling_.strips);
  } else {
    for (int64_t band = 1; band < tiling_.bands; ++band) {
      const std::array<LaneOperand, 2> operands{
          {{partials}, {partials + band * padded_columns() * output.lanes}}};
      output.combine(partials, operands.data(), fusion_.columns);
    }
  }
  const Fusion::Op& op = fusion_.ops[output.op];
  narrow_in_place(op.type, partials, fusion_.elements(op));
  output.store(result, partials, fusion_.elements(op));
}

Work VectorKernel::work(const Hardware& hardware) const {
  const int64_t register_elements = hardware.lanes * hardware.sublanes;
  // Rows that are reduced or spread start on a register's first lane, so short rows waste lanes.
  const int64_t columns = fusion_.columns == 1 ? 1 : round_up(fusion_.columns, hardware.lanes);
  const int64_t cells = round_up(fusion_.rows * columns, register_elements);
  const int64_t rows = round_up(fusion_.rows, register_elements);

  Work work;
  int64_t operations = 0;
  for (const Fusion::Op& op : fusion_.ops) {
    if (op.kind == Kind::Load) {
      if (std::ssize(work.reads) <= op.input) work.reads.resize(op.input + 1);
      work.reads[op.input] += Bytes{op.layout.distinct_elements() * width(op.type)};
    } else if (op.kind == Kind::Apply) {
      // Assumed: the chip makes each op on 64 bits of four on 32.
      operations +=
          (op.per_row ? rows : cells) * alu_operations(op.function) * (is_wide(op.type) ? 4 : 1);
    } else {
      operations += cells;
    }
  }
  for (const int index : fusion_.outputs) {
    const Fusion::Op& op = fusion_.ops[index];
    work.writes.push_back({fusion_.elements(op) * width(op.type)});
  }
  work.vector = {ceil_div(operations, hardware.cores * hardware.lanes * hardware.alus_per_lane)};
  return work;
}

bool VectorKernel::can_overwrite(size_t input, size_t output) const {
  const Fusion::Op& result = fusion_.ops[outputs_[output].op];
  if (outputs_[output].finish != Finish::Store) return false;
  return std::ranges::all_of(fusion_.ops, [&](const Fusion::Op& op) {
    if (op.kind != Kind::Load || op.input != static_cast<int>(input)) return true;
    return op.per_row == result.per_row && width(op.type) == width(result.type) &&
           op.layout.is_dense();
  });
}

}  // namespace podemu
