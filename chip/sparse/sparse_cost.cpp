#include "chip/sparse/sparse_cost.h"

#include <algorithm>
#include <bit>

#include "chip/vector/function.h"

namespace podemu {
namespace {

constexpr Bytes kWord{kWordFloats * sizeof(float)};
constexpr Bytes kKey{sizeof(RowKey)};
// A key, a sample and a weight.
constexpr Bytes kEntry = kKey * 2;

// What a stage has to do, whichever unit does it.
struct Effort {
  RowPeaks sorted;         // Ids that are sorted and merged.
  RowPeaks accessed;       // Rows at scattered places of the tables,
  int64_t accesses = 0;    // each read or written so often.
  RowPeaks moved;          // Vectors that go to their sample, or are summed by row.
  RowPeaks computed;       // Vectors that are worked on,
  int64_t operations = 0;  // with so many operations on each element.
  Bytes streamed_by_core;  // Arrays that are read or written in order.
  Bytes streamed_by_chip;
  Bytes held_by_core;  // What it wants in Spmem at once.
  Bytes shared;        // With the TensorCores.

  void stream(const RowPeaks& peaks, Bytes each_row, Bytes each_word) {
    streamed_by_core += each_row * peaks.core.rows + each_word * peaks.core.words;
    streamed_by_chip += each_row * peaks.chip.rows + each_word * peaks.chip.words;
  }
  void share(const TableLayout& layout, int64_t floats) {
    shared = Bytes{sizeof(float)} * floats;
    streamed_by_core += shared / layout.spec().cores;
    streamed_by_chip += shared;
  }
};

int64_t optimizer_operations(OptimizerKind kind) {
  const int64_t scaling = alu_operations(Function::Sqrt) + alu_operations(Function::Divide) + 1;
  constexpr int64_t kStep = 2;
  if (kind == OptimizerKind::Sgd) return kStep;
  return kStep + scaling + (kind == OptimizerKind::Adagrad ? 2 : 7);
}

Effort effort_of(const TableLayout& layout, SparseStage stage, const IdCounts& counts) {
  const SparseOptimizer& optimizer = layout.spec().optimizer;
  Effort effort;
  if (stage == SparseStage::Deduplicate) {
    effort = {.sorted = counts.looked_up, .held_by_core = kEntry * 2 * counts.looked_up.core.rows};
    effort.stream(counts.looked_up, kEntry, {});
    effort.stream(counts.asked, kKey, {});
  } else if (stage == SparseStage::Fetch) {
    effort = {
        .accessed = counts.served, .accesses = 1, .held_by_core = kKey * counts.served.core.rows};
    effort.stream(counts.served, kKey, kWord);
  } else if (stage == SparseStage::Combine || stage == SparseStage::Reduce) {
    effort = {
        .moved = counts.looked_up,
        .computed = counts.looked_up,
        .operations = 2,
        .held_by_core = kWord * counts.asked.core.words + kEntry * counts.looked_up.core.rows};
    effort.stream(counts.looked_up, kEntry, {});
    effort.stream(counts.asked, {}, kWord);
    effort.share(layout, layout.spec().samples * layout.pooled_width());
  } else if (stage == SparseStage::Densify) {
    effort.share(layout, layout.dense_floats());
  } else if (stage == SparseStage::Apply) {
    effort = {
        .sorted = counts.served,
        .accessed = counts.updated,
        .accesses = 2 * (1 + optimizer.slots()),
        .moved = counts.served,
        .computed = counts.updated,
        .operations = optimizer_operations(optimizer.kind),
        .held_by_core = kWord * counts.updated.core.words + kEntry * 2 * counts.served.core.rows};
    effort.stream(counts.served, kKey, kWord);
    effort.share(layout, layout.dense_floats());
  }
  return effort;
}

int64_t halvings(int64_t count) {
  return std::bit_width<uint64_t>(std::max<int64_t>(count - 1, 0));
}

// The cross-channel units go first, each through all banks of Spmem at once. Then the tiles' fetch,
// SIMD and flush units overlap with each other, and with the units that move and reduce vectors.
SparseTime on_sparse_cores(const Hardware& hardware, const TableLayout& layout,
                           const Effort& effort) {
  const SparseCoreSpeed& core = hardware.sparse;
  const int64_t passes =
      std::max<int64_t>(1, ceil_div(effort.held_by_core.count, core.spmem.count));
  const int64_t ids = effort.sorted.core.rows;
  constexpr int64_t kSweepsAfterSorting = 2;  // To merge, and to scan.
  const Cycles sorting{
      ceil_div(ids * (halvings(ceil_div(ids, passes)) + kSweepsAfterSorting), core.tiles)};

  const Bytes on_channel =
      kWord * effort.accessed.tile.words * effort.accesses + effort.streamed_by_core / core.tiles;
  const Cycles units = std::max({core.row_issue * effort.accessed.tile.rows * effort.accesses,
                                 Cycles{effort.computed.tile.words * effort.operations},
                                 Cycles{ceil_div(effort.moved.core.words, core.tiles)}});
  const Picoseconds channel = on_channel * core.tiles * layout.spec().cores / hardware.hbm.read;
  const Bytes on_hbm =
      kWord * effort.accessed.chip.words * effort.accesses + effort.streamed_by_chip;
  const Picoseconds total = hardware.time((core.issue + hardware.hbm.latency) * passes + sorting) +
                            std::max(channel, hardware.time(units));
  return {{total, std::min(total, on_hbm / hardware.hbm.read)}, passes};
}

// The scalar units issue a DMA for each row, of at least a register's width, and the vector units
// sort with a bitonic network.
SparseTime on_tensor_cores(const Hardware& hardware, const Effort& effort) {
  const auto padded = [&](const RowPeaks& peaks) {
    return std::max(peaks.chip.words * kWordFloats, peaks.chip.rows * hardware.lanes);
  };
  constexpr int64_t kOperationsToSwap = 4;
  const int64_t ids = effort.sorted.chip.rows;
  const int64_t operations = ids * halvings(ids) * (halvings(ids) + 1) / 2 * kOperationsToSwap +
                             padded(effort.computed) * effort.operations;
  const int64_t dmas = effort.accessed.chip.rows * effort.accesses + effort.moved.chip.rows;
  const Work work{.vector = hardware.row_issue * ceil_div(dmas, hardware.cores) +
                            Cycles{ceil_div(operations, hardware.cores * hardware.lanes *
                                                            hardware.alus_per_lane)},
                  .reads = {Bytes{sizeof(float)} *
                                (padded(effort.accessed) * effort.accesses + padded(effort.moved)) +
                            effort.streamed_by_chip}};
  return {op_time(hardware, work, std::array{Memory::Hbm}, {})};
}

// A host works for all its chips, and then each takes its own share over PCIe.
SparseTime on_hosts(const Hardware& hardware, const TableLayout& layout, const Effort& effort) {
  const HostSpeed& host = hardware.host;
  const int64_t chips = std::min(layout.chips(), host.chips);
  const int64_t rows = effort.sorted.chip.rows + effort.accessed.chip.rows + effort.moved.chip.rows;
  const Bytes bytes =
      kWord * (effort.accessed.chip.words * effort.accesses + effort.moved.chip.words) +
      effort.streamed_by_chip;
  const Picoseconds pcie = effort.shared / host.pcie;
  return {{host.op + std::max(host.row * rows * chips, bytes * chips / host.bandwidth) + pcie,
           std::min(pcie, effort.shared / hardware.hbm.read)}};
}

// Only each host's own bandwidth limits the DCN.
Picoseconds over_dcn(const Hardware& hardware, SparseStage stage, const RowTally& most) {
  if (most.rows == 0) return {};
  const Bytes bytes = stage == SparseStage::SendIds ? kKey * most.rows : kWord * most.words;
  return hardware.host.dcn_latency + bytes / hardware.control.dcn;
}

// Where nothing travels, the host runs several stages as one.
std::vector<SparseStage> parts_of(const TableLayout& layout, SparseStage stage) {
  using enum SparseStage;
  if (layout.has_exchange()) return {stage};
  if (stage == Combine) return {Deduplicate, Fetch, Combine};
  const bool is_first_of_update = stage == (layout.dense_floats() > 0 ? Densify : Apply);
  return is_first_of_update ? std::vector{Reduce, stage} : std::vector{stage};
}

}  // namespace

SparseTime sparse_time(const Hardware& hardware, const TableLayout& layout, SparseStage stage,
                       const IdCounts& counts) {
  if (is_exchange(stage)) return {{over_dcn(hardware, stage, counts.between_hosts)}};
  const EmbeddingUnit unit = layout.spec().unit;
  SparseTime sum;
  for (const SparseStage part : parts_of(layout, stage)) {
    const Effort effort = effort_of(layout, part, counts);
    const SparseTime time =
        unit == EmbeddingUnit::SparseCore   ? on_sparse_cores(hardware, layout, effort)
        : unit == EmbeddingUnit::TensorCore ? on_tensor_cores(hardware, effort)
                                            : on_hosts(hardware, layout, effort);
    sum = {{sum.total + time.total, sum.hbm + time.hbm}, std::max(sum.passes, time.passes)};
  }
  return sum;
}

}  // namespace podemu
