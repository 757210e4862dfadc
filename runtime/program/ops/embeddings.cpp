#include "runtime/program/embeddings.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "chip/sparse/sparse_kernel.h"
#include "runtime/program/ops/rules.h"

namespace podemu {
namespace {

using enum SparseRole;

int parameter_of(const Value& value, std::string_view what) {
  const auto* parameter =
      std::get_if<op::Parameter>(&value.builder->program().nodes[value.node].op);
  if (parameter == nullptr) {
    throw BadInput("lookup: its {} must be a parameter of the program; make it with Embeddings",
                   what);
  }
  return parameter->index;
}

void require_shape(std::string_view op, std::string_view what, const Value& value,
                   const Shape& wanted) {
  if (value.shape == wanted) return;
  throw BadInput("{}: its {} must be {}, not {}", op, what, to_string(wanted),
                 to_string(value.shape));
}

auto with_bags(const Bags& bags, std::vector<std::pair<SparseRole, Value>> operands) {
  operands.insert(operands.end(), {{Ids, bags.ids}, {Offsets, bags.offsets}});
  if (bags.weights) operands.emplace_back(Weights, *bags.weights);
  return operands;
}

Shape floats(int64_t count) { return {DType::F32, {std::max<int64_t>(count, 1)}}; }

}  // namespace

Embeddings::Embeddings(EmbeddingSpec spec, int chips)
    : layout_(std::make_shared<TableLayout>(std::move(spec), chips)),
      share_(layout_->fullest_chip()) {}

Shape Embeddings::tables_shape() const { return {DType::Tables, {share_.table_floats}}; }

void Embeddings::require_slice(const ProgramBuilder& builder) const {
  if (builder.chips() == layout_->chips()) return;
  throw BadInput("'{}' is laid out for {}, and the program has {}", excerpt(layout_->spec().name),
                 counted(layout_->chips(), "chip"), builder.chips());
}

// The operand makes it a step of its own, where a node without any would be a constant.
Value Embeddings::create(ProgramBuilder& builder) const {
  require_slice(builder);
  builder.label(layout_->spec().name);
  return builder.append(op::Sparse{SparseStage::Create, layout_->spec(), {Other}}, tables_shape(),
                        {builder.partition_id()});
}

Value Embeddings::tables(ProgramBuilder& builder) const {
  builder.label(layout_->spec().name);
  return builder.parameter(tables_shape());
}

Bags Embeddings::bags(ProgramBuilder& builder, bool is_weighted) const {
  builder.label("bags of " + layout_->spec().name);
  const std::vector<Shape> shapes = bag_shapes(*layout_, is_weighted);
  Bags bags{builder.parameter(shapes[0]), builder.parameter(shapes[1])};
  if (is_weighted) bags.weights = builder.parameter(shapes[2]);
  return bags;
}

Value Embeddings::stage(SparseStage stage, const Lookup& lookup, const Shape& shape,
                        const Roles& operands) const {
  op::Sparse op{stage,
                layout_->spec(),
                {},
                {parameter_of(lookup.tables, "tables"), parameter_of(lookup.bags.ids, "ids"),
                 parameter_of(lookup.bags.offsets, "offsets")}};
  std::vector<Value> values;
  for (const auto& [role, value] : operands) {
    op.roles.push_back(role);
    values.push_back(value);
  }
  return lookup.tables.builder->append(std::move(op), shape, values);
}

Lookup Embeddings::lookup(const Value& tables, const Bags& bags) const {
  using enum SparseStage;
  ProgramBuilder& builder = *tables.builder;
  require_slice(builder);
  const std::vector<Shape> shapes = bag_shapes(*layout_, true);
  require_shape("lookup", "tables", tables, tables_shape());
  require_shape("lookup", "ids", bags.ids, shapes[0]);
  require_shape("lookup", "offsets", bags.offsets, shapes[1]);
  if (bags.weights) require_shape("lookup", "weights", *bags.weights, shapes[2]);
  if (std::ranges::count(builder.program().results, std::optional(parameter_of(tables, "tables")),
                         &ProgramResult::replaces) > 0)
    throw BadInput("lookup: these tables have been updated in place; look them up first");

  builder.label("lookup in " + layout_->spec().name);
  Lookup lookup{.tables = tables, .bags = bags};
  Roles sources = with_bags(bags, {{Rows, tables}});
  if (layout_->has_exchange()) {
    lookup.requests = stage(Deduplicate, lookup, {DType::U32, {RequestList::words(*layout_)}},
                            {{Ids, bags.ids}, {Offsets, bags.offsets}});
    lookup.served_ids = stage(SendIds, lookup, {DType::U32, {2 * share_.served_ids + 2}},
                              {{Other, *lookup.requests}});
    const Value rows = stage(Fetch, lookup, floats(share_.served_floats),
                             {{Rows, tables}, {ServedIds, *lookup.served_ids}});
    sources.emplace_back(Requests, *lookup.requests);
    sources.emplace_back(Vectors,
                         stage(SendVectors, lookup, floats(share_.asked_floats), {{Other, rows}}));
  }
  lookup.pooled = stage(Combine, lookup,
                        {DType::F32, {layout_->spec().samples, layout_->pooled_width()}}, sources);
  return lookup;
}

// Adam's moments start at zero, which the rate makes up for.
Value Embeddings::corrected(ProgramBuilder& builder, const Operand& rate,
                            const std::optional<Value>& number) const {
  Value plain = rate.value ? *rate.value : builder.scalar(DType::F32, rate.number);
  require_shape("update", "rate", plain, {DType::F32, {}});
  const SparseOptimizer& optimizer = layout_->spec().optimizer;
  if (optimizer.kind != OptimizerKind::Adam) return plain;
  if (!number || number->shape.rank() != 0)
    throw BadInput("update: Adam needs the number of the update, as a scalar that starts at 1");
  const auto reached = [&](double decay) {
    return 1 - exponential(convert(*number, DType::F32) * std::log(decay));
  };
  const Value first = reached(optimizer.first_decay);
  return plain * square_root(reached(optimizer.second_decay)) / first;
}

void Embeddings::update(const Lookup& lookup, const Value& gradient, const Operand& rate,
                        const std::optional<Value>& number) const {
  using enum SparseStage;
  ProgramBuilder& builder = *lookup.tables.builder;
  const auto* made = std::get_if<op::Sparse>(&builder.program().nodes[lookup.pooled.node].op);
  if (made == nullptr || made->spec != layout_->spec())
    throw BadInput("update: the lookup is not one of '{}'", excerpt(layout_->spec().name));
  require_shape("update", "gradient", gradient, lookup.pooled.shape);
  builder.label("update of " + layout_->spec().name);
  const Roles terms = with_bags(lookup.bags, {{PooledGradient, gradient}});
  Roles sources = layout_->chips() == 1 ? terms : Roles();
  sources.emplace_back(Rate, corrected(builder, rate, number));
  if (lookup.requests) {
    Roles with_requests = terms;
    with_requests.emplace_back(Requests, *lookup.requests);
    const Value sums = stage(Reduce, lookup, floats(share_.asked_floats), with_requests);
    sources.emplace_back(ServedIds, lookup.served_ids.value());
    sources.emplace_back(ServedGradients, stage(SendGradients, lookup, floats(share_.served_floats),
                                                {{Other, sums}}));
  }
  if (layout_->dense_floats() > 0) {
    sources.emplace_back(DenseGradient,
                         all_reduce(stage(Densify, lookup, floats(layout_->dense_floats()), terms),
                                    whole_slice(builder.chips())));
  }
  sources.emplace_back(Rows, lookup.tables);
  builder.update(lookup.tables, stage(Apply, lookup, tables_shape(), sources));
}

Gradient backward(const op::Sparse& /*op*/, const Backward& /*node*/, size_t /*which*/) {
  throw BadInput(
      "gradients: a lookup passes none to its weights; put stop_gradient round them. The tables "
      "get theirs from Embeddings::update");
}

}  // namespace podemu
