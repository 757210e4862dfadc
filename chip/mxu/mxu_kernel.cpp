#include "chip/mxu/mxu_kernel.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "chip/host_cpu.h"

namespace podemu {
namespace {

// The chip's arrays share out the weight tiles, and where tiles are few, the rows as well.
Cycles mxu_cycles(const Hardware& hardware, int64_t rows, int64_t tiles) {
  const int64_t arrays = hardware.cores * hardware.mxus_per_core;
  Cycles best{std::numeric_limits<int64_t>::max()};
  for (int64_t row_shares = 1; row_shares <= arrays; ++row_shares) {
    const int64_t share = round_up(ceil_div(rows, row_shares), hardware.sublanes);
    best =
        std::min(best, systolic_cycles(hardware.mxu, share, ceil_div(tiles, arrays / row_shares)));
  }
  return best;
}

}  // namespace

Cycles systolic_cycles(const SystolicArray& array, int64_t rows, int64_t tiles) {
  const Cycles streaming{rows};
  const Cycles one_tile = array.weight_load + streaming + array.result_latency;
  // With preloading, the next weights enter behind the rows and the pipeline never drains.
  const Cycles between_tiles =
      array.preloads_weights ? std::max(streaming, array.weight_load) : one_tile;
  return one_tile + between_tiles * (tiles - 1);
}

MxuKernel::MxuKernel(Product product)
    : product_(std::move(product)), host_(product_, host_multiplies_bf16()) {}

void MxuKernel::run(Inputs inputs, Outputs outputs, Workers& workers) const {
  host_.run(inputs[0], inputs[1], outputs[0], workers);
}

Work MxuKernel::work(const Hardware& hardware) const {
  const Product& p = product_;
  const int64_t size = hardware.mxu.size;
  const int64_t depth_tiles = ceil_div(p.k, size) * p.passes();
  Work work;
  // Either operand can be the stationary one; the compiler picks the cheaper.
  work.mxu = std::min(mxu_cycles(hardware, p.m, p.batch * depth_tiles * ceil_div(p.n, size)),
                      mxu_cycles(hardware, p.n, p.batch * depth_tiles * ceil_div(p.m, size)));
  // The vector unit adds up the results of the tiles along k.
  work.vector = {ceil_div(p.batch * p.m * p.n * depth_tiles,
                          hardware.cores * hardware.lanes * hardware.alus_per_lane)};

  // A block of f32 sums stays on the chip while k streams past. It may take half of CMEM, and
  // each operand is read again for every block along the other's side.
  const auto block_side = static_cast<int64_t>(
      std::sqrt(static_cast<double>(hardware.cmem.capacity.count) / 2 / sizeof(float)));
  const int64_t block_rows = std::min(p.m, std::max(block_side, block_side * block_side / p.n));
  const int64_t block_columns = block_side * block_side / block_rows;
  const auto size_of = [](const ProductOperand& operand) {
    return Bytes{operand.layout.distinct_elements() * width(operand.type)};
  };
  work.reads = {size_of(p.left) * ceil_div(p.n, block_columns),
                size_of(p.right) * ceil_div(p.m, block_rows)};
  work.writes = {{p.batch * p.m * p.n * width(p.result)}};
  return work;
}

}  // namespace podemu
