#include "chip/gpu/gpu_product.h"

#include <algorithm>

namespace podemu {
namespace {

std::optional<Walk> walk_over(const Layout& layout, int64_t first_dim, int64_t end_dim) {
  const Layout group = layout.picked(dim_range(first_dim, end_dim - first_dim)).collapsed();
  if (std::ssize(group.dims) > Walk::kMostDimensions) return std::nullopt;
  Walk walk{.count = group.elements(), .rank = static_cast<int>(group.dims.size())};
  std::ranges::copy(group.dims, walk.dims);
  std::ranges::copy(group.strides, walk.strides);
  return walk;
}

int64_t last_stride(const Walk& walk) { return walk.strides[walk.rank - 1]; }

bool is_aligned(int64_t elements) { return elements % kGpuLineAlignment == 0; }

bool is_worth_a_gpu(const Product& p, const GpuLimits& limits) {
  const Int128 work = Int128{p.m} * p.k * p.n;
  return work * p.batch >= limits.least_work &&
         work >= Int128{limits.least_reuse} * (p.m * p.k + p.k * p.n + p.m * p.n);
}

// The length of the fewest equal parts that are no longer than `longest`, a multiple of the
// alignment. The GPU's own tiles are up to 256 a side.
int64_t part_length(int64_t whole, int64_t longest) {
  const int64_t even = ceil_div(whole, ceil_div(whole, longest));
  return std::min({whole, longest, round_up(even, 256)});
}

}  // namespace

GpuProduct::GpuProduct(const Product& product)
    : product_(product),
      type_(product.is_exact_in_bf16() ? DType::BF16 : DType::F32),
      sums_(type_ == DType::BF16 ? product.result : DType::F32),
      depth_(product.depth()) {}

std::optional<GpuProduct> GpuProduct::plan(const Product& product, const GpuLimits& limits) {
  if (!is_worth_a_gpu(product, limits)) return std::nullopt;
  GpuProduct plan(product);
  const auto left = plan.plan_side(product.left, product.m, Product::kLowPartOfLeft);
  const auto right = plan.plan_side(product.right, product.n, Product::kLowPartOfRight);
  if (!left || !right) return std::nullopt;
  plan.left_ = *left;
  plan.right_ = *right;
  return plan.choose_tiles(limits) ? std::optional(plan) : std::nullopt;
}

std::optional<GpuProduct::Side> GpuProduct::plan_side(const ProductOperand& operand, int64_t free,
                                                      int64_t low_part) const {
  const Layout& layout = operand.layout;
  const int64_t first_free = layout.rank_before(free * product_.k);
  const int64_t first_contracted = layout.rank_before(product_.k);
  const auto batches = walk_over(layout, 0, first_free);
  const auto across = walk_over(layout, first_free, first_contracted);
  const auto depth = walk_over(layout, first_contracted, std::ssize(layout.dims));
  if (!batches || !across || !depth) return std::nullopt;

  // A panel lies as its operand does, so that filling it reads whole cache lines.
  const bool runs_along_k = last_stride(*depth) == 1 || last_stride(*across) != 1;
  const Walk& elements = runs_along_k ? *depth : *across;
  const Walk& lines = runs_along_k ? *across : *depth;
  const bool is_plain =
      batches->rank == 1 && lines.rank == 1 && elements.rank == 1 && elements.strides[0] == 1 &&
      lines.strides[0] >= elements.count && is_aligned(lines.strides[0]) &&
      is_aligned(layout.offset) &&
      (batches->count == 1 || (batches->strides[0] > 0 && is_aligned(batches->strides[0])));
  return Side{operand.type, layout.offset,
              *batches,     *across,
              *depth,       low_part,
              runs_along_k, is_plain && operand.type == type_ && !product_.is_split()};
}

bool GpuProduct::choose_tiles(const GpuLimits& limits) {
  const int64_t lines_in_panel =
      limits.panel.count / (round_up(depth_, kGpuLineAlignment) * width(type_));
  const int64_t longest =
      std::min(limits.longest_tile_side, lines_in_panel) / kGpuLineAlignment * kGpuLineAlignment;
  if (longest == 0) return false;
  tile_rows_ = part_length(product_.m, longest);
  tile_columns_ = part_length(product_.n, longest);
  if (tile_rows_ < product_.m || tile_columns_ < product_.n) return true;
  // Short of a whole panel, so that the first results travel while the rest are computed.
  const int64_t fitting = limits.panel.count / 4 / std::ranges::max(panel_sizes()).count;
  tile_batches_ = std::clamp<int64_t>(fitting, 1, product_.batch);
  return true;
}

GpuMatrices GpuProduct::panel_layout(const Side& side, int64_t free, std::byte* panel) const {
  return side.runs_along_k ? GpuMatrices::packed(panel, free, depth_)
                           : GpuMatrices::packed(panel, depth_, free);
}

SharedGpu::PanelSizes GpuProduct::panel_sizes() const {
  const auto size_of = [&](const GpuMatrices& panel, DType type) {
    return Bytes{tile_batches_ * panel.batch_stride * width(type)};
  };
  return {size_of(panel_layout(left_, tile_rows_, nullptr), type_),
          size_of(panel_layout(right_, tile_columns_, nullptr), type_),
          size_of(GpuMatrices::packed(nullptr, tile_rows_, tile_columns_), sums_)};
}

GpuMatrices GpuProduct::bring(const Side& side, GpuCopies::Place place, Stretch batches,
                              Stretch free, std::byte* panel, Gpu& device) const {
  const auto part_of = [](Walk walk, Stretch stretch) {
    walk.first = stretch.first;
    walk.count = stretch.count;
    return walk;
  };
  const Walk across = part_of(side.free, free);
  MatrixCopy copy{.from = place.data + side.offset * width(side.type),
                  .from_bf16 = side.type == DType::BF16,
                  .batches = part_of(side.batches, batches),
                  .lines = side.runs_along_k ? across : side.depth,
                  .elements = side.runs_along_k ? side.depth : across,
                  .to_bf16 = type_ == DType::BF16};
  if (place.is_on_gpu && side.is_usable_in_place) {
    const int64_t first = side.offset + copy.batches.place_of(0) + across.place_of(0);
    return {place.data + first * width(type_), copy.lines.strides[0], side.batches.strides[0]};
  }
  const GpuMatrices packed = panel_layout(side, free.count, panel);
  copy.to_batch_stride = packed.batch_stride;
  copy.to_pitch = packed.pitch;
  for (int64_t part = 0; part < depth_ / product_.k; ++part) {
    copy.to = panel + part * product_.k * (side.runs_along_k ? 1 : packed.pitch) * width(type_);
    copy.takes_low_part = part == side.low_part;
    device.copy(copy);
  }
  return packed;
}

void GpuProduct::multiply(const GpuMatrices& left, const GpuMatrices& right, Stretch batches,
                          Stretch rows, Stretch columns, GpuCopies::Place result, std::byte* panel,
                          Gpu& device) const {
  const Product& p = product_;
  const GpuGemm gemm{batches.count,      rows.count,         depth_, columns.count, type_, sums_,
                     left_.runs_along_k, right_.runs_along_k};
  const int64_t first = (batches.first * p.m + rows.first) * p.n + columns.first;
  const GpuMatrices in_place{result.data + first * width(p.result), p.n, p.m * p.n};
  if (result.is_on_gpu && sums_ == p.result && is_aligned(p.n))
    return device.multiply(gemm, left, right, in_place);

  const GpuMatrices packed = GpuMatrices::packed(panel, rows.count, columns.count);
  device.multiply(gemm, left, right, packed);
  device.copy({.from = panel,
               .from_bf16 = sums_ == DType::BF16,
               .batches = Walk::plain(batches.count, packed.batch_stride),
               .lines = Walk::plain(rows.count, packed.pitch),
               .elements = Walk::plain(columns.count, 1),
               .to = in_place.data,
               .to_bf16 = p.result == DType::BF16,
               .to_batch_stride = in_place.batch_stride,
               .to_pitch = in_place.pitch});
}

void GpuProduct::run(const HostArray& left, const HostArray& right, const HostArray& result,
                     bool fetches, GpuCopies& copies) const {
  const Product& p = product_;
  const GpuCopies::Place left_place = copies.operand(left);
  const GpuCopies::Place right_place = copies.operand(right);
  const GpuCopies::Place result_place = copies.result(result);
  Gpu& device = copies.gpu().device();
  const auto cut = [](int64_t whole, int64_t length, auto use) {
    for (int64_t first = 0; first < whole; first += length)
      use(Stretch{first, std::min(length, whole - first)});
  };

  SharedGpu::Panels panels = copies.gpu().panels();
  cut(p.batch, tile_batches_, [&](Stretch batches) {
    GpuMatrices b;
    cut(p.m, tile_rows_, [&](Stretch rows) {
      const GpuMatrices a = bring(left_, left_place, batches, rows, panels.data[0], device);
      cut(p.n, tile_columns_, [&](Stretch columns) {
        if (rows.first == 0 || columns.count < p.n)
          b = bring(right_, right_place, batches, columns, panels.data[1], device);
        multiply(a, b, batches, rows, columns, result_place, panels.data[2], device);
      });
      const int64_t rows_done = (batches.first + batches.count - 1) * p.m + rows.first + rows.count;
      if (fetches) copies.fetch(result.bytes.first({rows_done * p.n * width(p.result)}));
    });
  });
  panels.lock.unlock();
  copies.end_product();
}

}  // namespace podemu
