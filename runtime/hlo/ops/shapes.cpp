#include <algorithm>
#include <ranges>

#include "runtime/hlo/importer.h"
#include "runtime/hlo/literal.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

Values constant(const Site& site) {
  if (site.instruction.type.arrays.size() != 1) throw BadInput("a constant must be one array");
  return {site.builder().constant(read_literal(site.instruction.literal, site.shape()))};
}

// XLA lets a broadcast transpose too, and stretch dimensions of 1.
Values broadcast_of(const Site& site) {
  const Dims positions = site.attributes().integers("dimensions");
  const Dims& dims = site.shape().dims;
  require_dimensions("broadcast", positions, site.shape());
  if (std::ssize(positions) != site[0].shape.rank())
    throw BadInput("it must place each dimension of {}", to_string(site[0].shape));
  Dims order = dim_range(0, std::ssize(positions));
  std::ranges::sort(order, {}, [&](int64_t dim) { return positions[dim]; });
  const Value ordered = transpose(site[0], order);
  std::erase_if(order, [&](int64_t dim) { return site[0].dims()[dim] == 1; });
  return {broadcast(reshape(ordered, pick(site[0].dims(), order)), dims, pick(positions, order))};
}

Dims major_to_minor(const Type::Array& array) {
  if (array.minor_to_major.empty()) return dim_range(0, array.shape.rank());
  require_dimensions("layout", array.minor_to_major, array.shape);
  if (array.minor_to_major.size() != array.shape.dims.size())
    throw BadInput("a layout must name every dimension");
  return {array.minor_to_major.rbegin(), array.minor_to_major.rend()};
}

// A reshape of the elements as they would lie in memory.
Values layout_cast(const Site& site) {
  const Value& x = site[0];
  const Dims& dims = site.shape().dims;
  const Dims order = major_to_minor(site.instruction.type.arrays[0]);
  const Value in_memory =
      transpose(x, major_to_minor(site.computation.operand(site.instruction, 0).type.arrays[0]));
  return {bitcast(transpose(reshape(in_memory, pick(dims, order)), inverse_order(order)),
                  site.shape().type)};
}

// {[0:4], [1:9:2]}
Values slice_of(const Site& site) {
  Dims starts;
  Dims limits;
  Dims steps;
  Scanner in(site.attributes().required("slice"));
  in.each("{}", [&] {
    in.expect("[");
    starts.push_back(in.integer());
    in.expect(":");
    limits.push_back(in.integer());
    steps.push_back(in.accept(":") ? in.integer() : 1);
    in.expect("]");
  });
  return {slice(site[0], starts, limits, steps)};
}

// 1_2x0_0_1
Values pad_of(const Site& site) {
  std::vector<Padding> paddings;
  if (site[0].shape.rank() == 0) return {site[0]};
  Scanner in(site.attributes().required("padding"));
  do {
    Padding& padding = paddings.emplace_back(in.integer());
    in.expect("_");
    padding.high = in.integer();
    if (in.accept("_")) padding.interior = in.integer();
  } while (in.accept("x"));
  return {pad(site[0], site[1], paddings)};
}

Values element_of(const Site& site) {
  const int64_t index = site.attributes().integer("index");
  if (site.operands.size() != 1) throw BadInput("it needs one operand");
  const std::vector<int>& ends = site.computation.operand(site.instruction, 0).type.element_ends;
  const Values& tuple = *site.operands[0];
  if (index < 0 || index >= std::ssize(ends) || ends.back() != std::ssize(tuple))
    throw BadInput("its operand has no element {}", index);
  return {tuple.begin() + (index == 0 ? 0 : ends[index - 1]), tuple.begin() + ends[index]};
}

// Each array also follows all the others, so that what is computed again waits for its gradient.
Values barrier_of(const Site& site) {
  Values arrays = site.arrays();
  if (arrays.empty()) return arrays;
  const Value all = fenced(arrays[0], arrays);
  for (Value& array : arrays) array = fenced(array, {all});
  return arrays;
}

Values as_they_are(const Site& site) { return site.arrays(); }

}  // namespace

Rules shape_rules() {
  Rules rules{
      {"constant", constant},
      {"broadcast", broadcast_of},
      {"bitcast", layout_cast},
      {"slice", slice_of},
      {"pad", pad_of},
      {"get-tuple-element", element_of},
      {"iota",
       [](const Site& site) {
         return Values{
             site.builder().iota(site.shape(), site.attributes().integer("iota_dimension"))};
       }},
      {"reshape", [](const Site& site) { return Values{reshape(site[0], site.shape().dims)}; }},
      {"transpose",
       [](const Site& site) {
         return Values{transpose(site[0], site.attributes().integers("dimensions"))};
       }},
      {"reverse",
       [](const Site& site) {
         return Values{reverse(site[0], site.attributes().integers("dimensions"))};
       }},
      {"concatenate",
       [](const Site& site) { return Values{concatenate(site.arrays(), site.dimension())}; }},
      {"opt-barrier", barrier_of}};
  // Tokens have no arrays, and one chip has nothing to shard.
  for (const std::string_view name :
       {"tuple", "after-all", "add-dependency", "domain", "Sharding", "xla.sdy.FuncResultSharding",
        "annotate_device_placement", "LayoutConstraint"})
    rules.emplace(name, as_they_are);
  return rules;
}

}  // namespace podemu::hlo
