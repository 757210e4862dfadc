#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "runtime/hlo/importer.h"
#include "runtime/hlo/ops/window.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

// None leaves it to the job.
std::optional<Precision> precision_of(const Site& site) {
  const std::string_view algorithm = site.attributes()["algorithm"];
  if (algorithm.contains("_x6") || algorithm.contains("_x9") ||
      algorithm.starts_with("dot_f32_f32") || algorithm == "dot_tf32_tf32_f32_x3")
    return Precision::Highest;
  if (algorithm.contains("_x3") || algorithm.starts_with("dot_tf32") ||
      algorithm.starts_with("dot_f16"))
    return Precision::High;
  if (algorithm.starts_with("dot_bf16")) return Precision::Default;
  const std::string wanted = lowercase(site.attributes()["operand_precision"]);
  if (wanted.contains("highest")) return Precision::Highest;
  return wanted.contains("high") ? std::optional(Precision::High) : std::nullopt;
}

// For the types that the MXU has not. The vector unit sums the products as it makes them.
Value multiply_and_sum(const Value& left, const Value& right, const DotDims& dims) {
  const auto arranged = [](const Value& x, const Dims& batch, const Dims& contracted) {
    require_dimensions("dot", joined(batch, contracted), x.shape);
    return transpose(x, joined(joined(batch, other_dims(x.shape.rank(), joined(batch, contracted))),
                               contracted));
  };
  const Value a = arranged(left, dims.left_batch, dims.left_contracted);
  const Value b = arranged(right, dims.right_batch, dims.right_contracted);
  const int64_t batch = std::ssize(dims.left_batch);
  const int64_t depth = std::ssize(dims.left_contracted);
  if (dims.right_batch.size() != dims.left_batch.size() ||
      dims.right_contracted.size() != dims.left_contracted.size())
    throw BadInput("its operands' dimensions do not pair up");
  const int64_t ours = a.shape.rank() - depth;
  const Dims all = joined(pick(a.dims(), dim_range(0, ours)),
                          pick(b.dims(), dim_range(batch, b.shape.rank() - batch)));
  const Dims summed = dim_range(std::ssize(all) - depth, depth);
  const Value rows = broadcast(a, all, joined(dim_range(0, ours), summed));
  const Value columns =
      broadcast(b, all, joined(dim_range(0, batch), dim_range(ours, b.shape.rank() - batch)));
  return a.type() == DType::Pred ? reduce(Function::Or, rows & columns, summed)
                                 : sum(rows * columns, summed);
}

// What both operands are converted to. Bytes are exact in bf16, and their sums in f32 up to 2^24.
DType multiplied_as(const Value& operand, const Value& other, DType result, int64_t depth) {
  const auto largest = [](DType type) {
    return type == DType::Pred ? 1.0 : (type == DType::S8 ? 128 : 255);
  };
  if (width(operand.type()) == 1 && width(other.type()) == 1 &&
      largest(operand.type()) * largest(other.type()) * static_cast<double>(depth) <= 0x1p24)
    return DType::BF16;
  if (!is_float(result) || result == DType::F64) return result;
  return operand.type() == DType::BF16 || width(operand.type()) == 1 ? DType::BF16 : DType::F32;
}

Value product_of(const Site& site, const Value& left, const Value& right, const DotDims& dims) {
  const DType result = site.shape().type;
  if (!is_for_the_mxu(left.type())) return multiply_and_sum(left, right, dims);
  const Value sums =
      dot(left, right, dims, {is_for_the_mxu(result) ? result : DType::F32, precision_of(site)});
  // By way of s32, so that a narrow result wraps.
  return convert(is_float(result) ? sums : convert(sums, DType::S32), result);
}

Values dot_of(const Site& site) {
  const Attributes& given = site.attributes();
  const DotDims dims{given.integers("lhs_contracting_dims"), given.integers("rhs_contracting_dims"),
                     given.integers("lhs_batch_dims"), given.integers("rhs_batch_dims")};
  require_dimensions("dot", dims.left_contracted, site[0].shape);
  const int64_t depth = product(pick(site[0].dims(), dims.left_contracted));
  const Value left = convert(site[0], multiplied_as(site[0], site[1], site.shape().type, depth));
  return {product_of(site, left,
                     convert(site[1], multiplied_as(site[1], site[0], site.shape().type, depth)),
                     dims)};
}

// The order that makes an array [first, spatial dimensions..., last], from labels such as b01f.
Dims order_of(std::string_view labels, char first, char last, int64_t rank) {
  constexpr int64_t kMostDigits = 10;
  const auto place = [&](char label) {
    if (!labels.contains(label) || std::ssize(labels) != rank || rank > kMostDigits + 2)
      throw BadInput("the labels '{}' do not fit its arrays", excerpt(labels));
    return static_cast<int64_t>(labels.find(label));
  };
  Dims order{place(first)};
  for (int64_t digit = 0; digit < rank - 2; ++digit)
    order.push_back(place(static_cast<char>('0' + digit)));
  order.push_back(place(last));
  return order;
}

// A product of the kernel with a view of all the windows, batched over the groups.
Values convolution(const Site& site) {
  const int64_t rank = site[0].shape.rank();
  std::string labels(site.attributes().required("dim_labels"));
  std::ranges::replace(labels, '-', '_');
  std::erase(labels, '>');
  const std::vector<std::string_view> parts = split(labels, '_');
  if (parts.size() != 3) throw BadInput("its dim_labels are not like b01f_01io->b01f");
  Value x = transpose(site[0], order_of(parts[0], 'b', 'f', rank));
  Value kernel = transpose(site[1], order_of(parts[1], 'i', 'o', rank));
  const Dims result_order = order_of(parts[2], 'b', 'f', rank);
  const int64_t spatial = rank - 2;
  const std::vector<Slide> window = read_window(site, spatial);
  const int64_t by_feature = site.attributes().integer("feature_group_count", 1);
  const int64_t by_batch = site.attributes().integer("batch_group_count", 1);
  const int64_t groups = std::max(by_feature, by_batch);
  if (std::min(by_feature, by_batch) != 1)
    throw BadInput("it may have groups of features or of the batch, but not both");

  const int64_t outputs = kernel.dims().back();
  const int64_t depth = kernel.shape.elements() / std::max<int64_t>(outputs, 1);
  x = convert(x, multiplied_as(site[0], site[1], site.shape().type, depth));
  kernel = convert(kernel, multiplied_as(site[1], site[0], site.shape().type, depth));
  std::vector<Padding> paddings = paddings_of(window);
  paddings.insert(paddings.begin(), Padding());
  paddings.emplace_back();
  x = pad(x, site.builder().scalar(x.type(), 0), paddings);
  // [batch group, sample, spatial..., feature group, feature]
  const Dims lengths = pick(x.dims(), dim_range(1, spatial));
  x = reshape(x, joined(joined({by_batch, x.dims()[0] / by_batch}, lengths),
                        {by_feature, x.dims().back() / by_feature}));
  kernel = reshape(kernel,
                   joined(pick(kernel.dims(), dim_range(0, rank - 1)), {groups, outputs / groups}));

  DotDims dims{.right_batch = {rank - 1}};
  Dims counts{x.dims()[1]};
  for (const auto [dim, slide] : std::views::enumerate(window)) {
    x = windows(x, 2 + 2 * dim, slide.size, slide.stride, slide.dilation);
    counts.push_back(x.dims()[2 + 2 * dim]);
    if (slide.is_reversed) kernel = reverse(kernel, {1 + dim});
    dims.left_contracted.push_back(3 + 2 * dim);
    dims.right_contracted.push_back(1 + dim);
  }
  dims.left_batch = {by_batch > 1 ? 0 : x.shape.rank() - 2};
  dims.left_contracted.push_back(x.shape.rank() - 1);
  dims.right_contracted.push_back(0);
  const Value by_group = reshape(product_of(site, x, kernel, dims),
                                 joined(joined({groups}, counts), {outputs / groups}));
  const Value groups_last = transpose(by_group, joined(dim_range(1, rank - 1), {0, rank}));
  return {transpose(reshape(groups_last, joined(counts, {outputs})), inverse_order(result_order))};
}

}  // namespace

Rules product_rules() { return {{"dot", dot_of}, {"convolution", convolution}}; }

}  // namespace podemu::hlo
