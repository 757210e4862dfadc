#include "chip/mxu/host_product.h"

#include <algorithm>
#include <array>

#include "chip/host_cpu.h"

namespace podemu {
namespace {

using Kind = Fusion::Op::Kind;

struct Matrices {
  Layout batches;
  MatrixStrides strides;
};

// The operand as a batch of matrices that oneDNN can read, if it is one.
std::optional<Matrices> as_matrices(const Layout& layout, int64_t free, int64_t depth) {
  // Batch dimensions may have any strides, so they are kept apart.
  int64_t batch_rank = std::ssize(layout.dims);
  for (int64_t size = 1; size < free * depth;) size *= layout.dims[--batch_rank];
  const auto matrix = layout.picked(dim_range(batch_rank, std::ssize(layout.dims) - batch_rank))
                          .reshaped({free, depth});
  if (!matrix) return std::nullopt;
  const int64_t row = matrix->strides[0];
  const int64_t column = matrix->strides[1];
  const Layout batches = layout.picked(dim_range(0, batch_rank));
  if ((column == 1 || depth == 1) && (row >= depth || free == 1)) {
    return Matrices{batches, {free == 1 ? depth : row, 1}};
  }
  if ((row == 1 || free == 1) && column >= free) return Matrices{batches, {1, column}};
  return std::nullopt;
}

// With x = high + low in bf16, three passes are one product over three times the depth:
// [high, high, low] of the left operand by [high, low, high] of the right.
Fusion split_in_three(const ProductOperand& operand, int64_t matrix_rows, int64_t depth,
                      int64_t low_part, DType type) {
  int64_t outer_rank = std::ssize(operand.layout.dims);
  for (int64_t size = 1; size < depth;) size *= operand.layout.dims[--outer_rank];
  Layout repeated = operand.layout;
  repeated.dims.insert(repeated.dims.begin() + outer_rank, 3);
  repeated.strides.insert(repeated.strides.begin() + outer_rank, 0);

  Fusion fusion = Fusion::conversion(repeated, {operand.type, DType::F32, DType::BF16, DType::F32});
  const auto apply = [&](Function function, DType result, std::vector<int> operands) {
    return fusion.add({Kind::Apply, result, false, function, std::move(operands)});
  };
  const int whole = 1;
  const int high = 3;
  const int low = apply(Function::Subtract, DType::F32, {whole, high});
  const Dims parts{matrix_rows, 3, depth};
  const int part =
      fusion.add({.kind = Kind::Index, .type = DType::S32, .layout = {parts, {0, 1, 0}}});
  const int wanted =
      fusion.add({.kind = Kind::Index, .type = DType::S32, .layout = {parts, {0, 0, 0}, low_part}});
  const int is_low = apply(Function::Equal, DType::Pred, {part, wanted});
  const int chosen = apply(Function::Select, DType::F32, {is_low, low, high});
  fusion.outputs = {
      apply(Function::Convert, type, {apply(Function::Convert, DType::BF16, {chosen})})};
  return fusion;
}

}  // namespace

HostProduct::HostProduct(const Product& product, bool multiplies_bf16)
    : product_(product),
      split_(product.precision == Precision::High && product.passes() > 1),
      // Six passes are as good as f32, so f32 stands in for them.
      type_((split_ || product.passes() == 1) && multiplies_bf16 ? DType::BF16 : DType::F32),
      depth_(split_ ? 3 * product.k : product.k),
      left_(plan_side(product.left, product.m, true)),
      right_(plan_side(product.right, product.n, false)) {
  choose_tiles();
  plan_panel(left_, tile_rows_, tile_columns_);
  plan_panel(right_, tile_columns_, tile_rows_);
}

HostProduct::Side HostProduct::plan_side(const ProductOperand& operand, int64_t free,
                                         bool is_left) const {
  Side side{.batches = {{product_.batch}, {free * depth_}}, .strides = {depth_, 1}};
  const auto in_place = as_matrices(operand.layout, free, product_.k);
  const bool needs_rounding = operand.type == DType::F32 && product_.passes() == 1;
  const DType rounded = needs_rounding ? DType::BF16 : operand.type;
  if (split_) {
    side.staging.emplace(
        split_in_three(operand, product_.batch * free, product_.k, is_left ? 2 : 1, type_));
  } else if (in_place && operand.type == type_ && !needs_rounding) {
    return {.batches = in_place->batches, .strides = in_place->strides};
  } else if (in_place && in_place->strides.column != 1) {
    // It is staged transposed, as it lies, so that staging reads whole cache lines.
    Layout transposed = in_place->batches;
    transposed.dims = joined(transposed.dims, {depth_, free});
    transposed.strides = joined(transposed.strides, {in_place->strides.column, 1});
    side.staging.emplace(Fusion::conversion(transposed, {operand.type, rounded, type_}));
    side.strides = {1, free};
  } else {
    side.staging.emplace(Fusion::conversion(operand.layout, {operand.type, rounded, type_}));
  }
  side.staged_size = {round_up(product_.batch * free * depth_ * width(type_), kBufferAlignment)};
  return side;
}

// Each tile packs its own copy of its operands, so small tiles cost speed; but threads need tiles.
void HostProduct::choose_tiles() {
  constexpr int64_t kWorthAThread = int64_t{1} << 22;  // Multiply-adds.
  tile_rows_ = product_.m;
  tile_columns_ = product_.n;
  for (int64_t tiles = product_.batch; tile_rows_ * tile_columns_ * depth_ >= 2 * kWorthAThread;
       tiles *= 2) {
    // Rows are cut sooner than columns, because oneDNN is fastest on whole rows.
    const bool cut_rows = 2 * tile_rows_ > tile_columns_;
    int64_t& side = cut_rows ? tile_rows_ : tile_columns_;
    const int64_t smallest_half = tiles == 1 ? 64 : (tiles < 16 && cut_rows ? 256 : 384);
    if (side < 2 * smallest_half) break;
    side = round_up(ceil_div(side, 2), cut_rows ? 2 : kLaneGroup);
  }
}

// oneDNN's kernels before AVX-512 walk down k in place. At a pitch of whole KiB its lines evict
// each other from the cache, which halves their speed.
void HostProduct::plan_panel(Side& side, int64_t tile_length, int64_t other_length) const {
  constexpr int64_t kWorthCopying = 128;
  if (instruction_set_in_use() < InstructionSet::Avx512 &&
      side.strides.column * width(type_) % kKiB.count == 0 &&
      std::min(depth_, other_length) >= kWorthCopying)
    side.panel_pitch = round_up(tile_length, 2 * kLaneGroup) + kLaneGroup;
}

const std::byte* HostProduct::panel_of(const Side& side, const std::byte* first, int64_t length,
                                       HostBuffer& room) const {
  if (side.panel_pitch == 0) return first;
  std::byte* panel = room.at_least({depth_ * side.panel_pitch * width(type_)});
  for (int64_t line = 0; line < depth_; ++line)
    std::copy_n(first + line * side.strides.column * width(type_), length * width(type_),
                panel + line * side.panel_pitch * width(type_));
  return panel;
}

void HostProduct::plan_gemms() const {
  const auto strides_of = [](const Side& side) {
    return side.panel_pitch == 0 ? side.strides : MatrixStrides{1, side.panel_pitch};
  };
  for (const int64_t rows : {tile_rows_, (product_.m - 1) % tile_rows_ + 1}) {
    for (const int64_t columns : {tile_columns_, (product_.n - 1) % tile_columns_ + 1}) {
      gemms_.emplace_back(
          GemmShape{.m = rows,
                    .k = depth_,
                    .n = columns,
                    .type = type_,
                    .left = strides_of(left_),
                    .right = {strides_of(right_).column, strides_of(right_).row},
                    .result = {product_.result == DType::F32 ? product_.n : columns, 1}});
    }
  }
}

void HostProduct::run(const std::byte* left, const std::byte* right, std::byte* result,
                      Workers& workers) const {
  prepare();
  thread_local HostBuffer scratch;
  std::byte* room = scratch.at_least(staged_size());
  const auto staged = [&](const Side& side, const std::byte* operand,
                          std::byte* copy) -> const std::byte* {
    if (!side.staging) return operand;
    side.staging->run({&operand, 1}, {&copy, 1}, workers);
    return copy;
  };
  left = staged(left_, left, room);
  right = staged(right_, right, room + left_.staged_size.count);
  const int64_t tiles =
      product_.batch * ceil_div(product_.m, tile_rows_) * ceil_div(product_.n, tile_columns_);
  workers.parallel_for(tiles, [&](int64_t tile) { run_tile(tile, left, right, result); });
}

void HostProduct::run_tile(int64_t tile, const std::byte* left, const std::byte* right,
                           std::byte* result) const {
  const int64_t across = ceil_div(product_.n, tile_columns_);
  const int64_t down = ceil_div(product_.m, tile_rows_);
  const int64_t batch = tile / (across * down);
  const int64_t row = tile / across % down * tile_rows_;
  const int64_t column = tile % across * tile_columns_;
  const int64_t rows = std::min(tile_rows_, product_.m - row);
  const int64_t columns = std::min(tile_columns_, product_.n - column);

  const HostGemm& gemm = gemms_[(rows < tile_rows_ ? 2 : 0) + (columns < tile_columns_ ? 1 : 0)];
  left += (left_.batches.place_of(batch) + row * left_.strides.row) * width(type_);
  right += (right_.batches.place_of(batch) + column * right_.strides.row) * width(type_);
  thread_local std::array<HostBuffer, 2> panels;
  left = panel_of(left_, left, rows, panels[0]);
  right = panel_of(right_, right, columns, panels[1]);
  result += ((batch * product_.m + row) * product_.n + column) * width(product_.result);
  if (product_.result == DType::F32) return gemm(left, right, result);

  thread_local HostBuffer scratch;
  std::byte* sums = scratch.at_least(Bytes{sizeof(Lane)} * (rows * columns + kLaneGroup));
  gemm(left, right, sums);
  const auto* lanes = reinterpret_cast<const Lane*>(sums);
  const LaneStorer store = bf16_rounding_storer();
  if (columns == product_.n) return store(result, lanes, rows * columns);
  const int64_t pitch = product_.n * width(product_.result);
  for (int64_t i = 0; i < rows; ++i) store(result + i * pitch, lanes + i * columns, columns);
}

}  // namespace podemu
