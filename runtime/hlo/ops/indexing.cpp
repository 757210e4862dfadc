#include <algorithm>
#include <numeric>
#include <ranges>

#include "chip/layout.h"
#include "runtime/hlo/importer.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

Values starts_from(const Site& site, size_t first) {
  Values starts;
  for (size_t which = first; which < site.operands.size(); ++which) starts.push_back(site[which]);
  return starts;
}

// Where the starts are known, as in an unrolled loop, it is only a view.
Values dynamic_slice_of(const Site& site) {
  const Values starts = starts_from(site, 1);
  const Dims sizes = site.attributes().integers("dynamic_slice_sizes");
  const Value general = dynamic_slice(site[0], starts, sizes);
  Dims firsts;
  Dims limits;
  for (const auto [start, size, whole] : std::views::zip(starts, sizes, site[0].dims())) {
    const std::optional<double> known = size == whole ? 0 : site.importer.known(start);
    if (!known) return {general};
    firsts.push_back(
        static_cast<int64_t>(std::clamp(*known, 0.0, static_cast<double>(whole - size))));
    limits.push_back(firsts.back() + size);
  }
  return {slice(site[0], firsts, limits)};
}

// What gather and scatter have in common: an array of indices, each of which picks a box.
struct Picking {
  Dims sizes;         // Of a box.
  Dims indexed;       // The array's dimension for each part of an index.
  Dims batched;       // Those that go along with the indices' own dimensions,
  Dims batched_with;  // which are these.
};

struct Picks {
  Value places;  // In units. Negative for a box that is dropped.
  int64_t unit;
};

Picks pick_boxes(const Site& site, const Picking& how, bool clamps) {
  const Shape& array = site[0].shape;
  const int64_t along = site.attributes().integer("index_vector_dim");
  Value indices = as_index(site.instruction.opcode, site[1]);
  if (along == indices.shape.rank()) indices = reshape(indices, joined(indices.dims(), {1}));
  require_dimensions("indices", joined({along}, how.batched_with), indices.shape);
  require_dimensions("operand", joined(how.indexed, how.batched), array);
  if (indices.dims()[along] != std::ssize(how.indexed) || how.sizes.size() != array.dims.size() ||
      !std::ranges::equal(how.sizes, array.dims,
                          [](int64_t size, int64_t whole) {
                            return size >= 0 && size <= std::max<int64_t>(whole, 1);
                          }) ||
      pick(array.dims, how.batched) != pick(indices.dims(), how.batched_with) ||
      product(pick(how.sizes, how.batched)) > 1)
    throw BadInput("its indices {} and slices of {} do not fit {}", to_string(site[1].shape),
                   to_string(how.sizes), to_string(array));

  const Dims strides = Layout::dense(array.dims).strides;
  const int64_t unit =
      std::max<int64_t>(1, std::ranges::fold_left(pick(strides, joined(how.indexed, how.batched)),
                                                  int64_t{0}, std::gcd<int64_t, int64_t>));
  if (!(how.indexed.empty() && how.batched.empty()) && array.elements() / unit > INT32_MAX)
    throw BadInput("it indexes 2^31 places or more on one chip; shard the array further");
  const Shape shape{DType::S32, pick(indices.dims(), other_dims(indices.shape.rank(), {along}))};
  std::optional<Value> places;
  std::optional<Value> is_inside;
  const auto add = [&](const Value& start, int64_t dim) {
    const int64_t units = strides[dim] / unit;
    const Value term = units == 1 ? start : start * static_cast<double>(units);
    places = places ? *places + term : term;
  };
  for (const auto [part, dim] : std::views::enumerate(how.indexed)) {
    Dims firsts(indices.dims().size());
    Dims limits = indices.dims();
    firsts[along] = part;
    limits[along] = part + 1;
    const Value start = reshape(slice(indices, firsts, limits), shape.dims);
    const Value clamped =
        minimum(maximum(start, 0), static_cast<double>(array.dims[dim] - how.sizes[dim]));
    add(clamped, dim);
    if (clamps) continue;
    const Value fits = equal(start, clamped);
    is_inside = is_inside ? *is_inside & fits : fits;
  }
  for (const auto [dim, own] : std::views::zip(how.batched, how.batched_with))
    add(site.builder().iota(shape, own > along ? own - 1 : own), dim);
  if (!places) places = site.builder().filled(shape, 0);
  return {is_inside ? select(*is_inside, *places, -1) : *places, unit};
}

Values gather_of(const Site& site) {
  const Attributes& given = site.attributes();
  const Picking how{given.integers("slice_sizes"), given.integers("start_index_map"),
                    given.integers("operand_batching_dims"),
                    given.integers("start_indices_batching_dims")};
  if (site[0].shape.elements() == 0) return {site.builder().filled(site.shape(), 0)};
  const auto [places, unit] = pick_boxes(site, how, true);
  const Dims collapsed = joined(given.integers("collapsed_slice_dims"), how.batched);
  const Dims offsets = given.integers("offset_dims");
  require_dimensions("operand", collapsed, site[0].shape);
  require_dimensions("result", offsets, site.shape());
  const Value boxes =
      site.builder().append(op::GatherBoxes{how.sizes, unit},
                            {site[0].type(), joined(places.dims(), how.sizes)}, {site[0], places});
  const Value kept = reshape(
      boxes, joined(places.dims(), pick(how.sizes, other_dims(site[0].shape.rank(), collapsed))));
  return {
      transpose(kept, inverse_order(joined(other_dims(site.shape().rank(), offsets), offsets)))};
}

Values scatter_of(const Site& site) {
  const Attributes& given = site.attributes();
  const Value& array = site[0];
  if (site.operands.size() != 3 || site[2].type() != array.type())
    throw BadInput("only one array can be scattered into, from one of its type");
  const Computation& combiner = site.callee();
  const Instruction& root = combiner.instructions[combiner.root];
  const bool is_binary = combiner.parameters.size() == 2;
  const bool subtracts =
      is_binary && root.opcode == "subtract" && root.operands == combiner.parameters;
  const std::optional<Function> reducer = subtracts ? Function::Add : reducer_in(combiner);
  if (reducer ? !is_defined_on(*reducer, array.type())
              : !is_binary || combiner.root != combiner.parameters[1])
    throw BadInput(
        "it may set, add, subtract, multiply, or take a minimum or maximum; gather, compute and "
        "set instead");

  Picking how{Dims(array.dims().size(), 1), given.integers("scatter_dims_to_operand_dims"),
              given.integers("input_batching_dims"),
              given.integers("scatter_indices_batching_dims")};
  const Dims inserted = joined(given.integers("inserted_window_dims"), how.batched);
  const Dims within = given.integers("update_window_dims");
  require_dimensions("operand", inserted, array.shape);
  require_dimensions("updates", within, site[2].shape);
  for (const auto [dim, own] : std::views::zip(other_dims(array.shape.rank(), inserted), within))
    how.sizes[dim] = site[2].dims()[own];
  if (array.shape.elements() == 0 || site[2].shape.elements() == 0) return {array};
  const auto [places, unit] = pick_boxes(site, how, false);
  const Value updates = transpose(subtracts ? -site[2] : site[2],
                                  joined(other_dims(site[2].shape.rank(), within), within));
  const Value boxes = reshape(updates, joined(places.dims(), how.sizes));
  return {site.builder().append(op::ScatterBoxes{how.sizes, unit, reducer}, array.shape,
                                {array, places, boxes})};
}

}  // namespace

Rules indexing_rules() {
  return {{"dynamic-slice", dynamic_slice_of},
          {"gather", gather_of},
          {"scatter", scatter_of},
          {"dynamic-update-slice", [](const Site& site) {
             return Values{dynamic_update_slice(site[0], site[1], starts_from(site, 2))};
           }}};
}

}  // namespace podemu::hlo
