#include "runtime/hlo/importer.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "runtime/compile/lone_program.h"
#include "runtime/compile/passes.h"
#include "runtime/hlo/import.h"
#include "runtime/hlo/optimize.h"

namespace podemu::hlo {
namespace {

// Of instructions, arrays and nodes together, once calls and loops are written out.
constexpr int64_t kMostWork = 4'000'000;

template <class T, class... Some>
constexpr bool is_among = (std::is_same_v<T, Some> || ...);

const Rules& all_rules() {
  static const Rules rules = [] {
    Rules all;
    for (const auto some : {elementwise_rules, shape_rules, indexing_rules, product_rules,
                            reduction_rules, sort_rules, collective_rules, control_rules})
      all.merge(some());
    return all;
  }();
  return rules;
}

bool works_on_arrays(const Instruction& instruction) {
  static const Rules rules = elementwise_rules();
  return rules.contains(instruction.opcode) || instruction.opcode == "constant" ||
         instruction.opcode == "tuple" || instruction.opcode == "get-tuple-element";
}

void require_declared(const Values& values, const Type& type) {
  const auto found = values | std::views::transform(&Value::shape);
  const auto declared = type.arrays | std::views::transform(&Type::Array::shape);
  if (std::ranges::equal(found, declared)) return;
  if (values.size() != type.arrays.size())
    throw BadInput("it gives {}, and is declared with {}", counted(std::ssize(values), "array"),
                   type.arrays.size());
  const auto [given, wanted] = std::ranges::mismatch(found, declared);
  throw BadInput("it gives {}, and is declared as {}", to_string(*given), to_string(*wanted));
}

// A dump from before the partitioner says how its instructions are to be sharded, and one from
// after it says so only of the entry's parameters. The partitioner renames the entry.
void require_partitioned(const Module& module, const Instruction& it) {
  const bool is_split = it.attributes["sharding"].contains("devices=");
  const bool is_at_edge =
      it.opcode == "parameter" || &it == &module.main().instructions[module.main().root];
  const std::string_view target = it.attributes["custom_call_target"];
  const bool is_still_whole =
      module.chips() == 1 || (module.attributes.has("allow_spmd_sharding_propagation_to_output") &&
                              !module.main().name.contains("_spmd"));
  if ((!is_split || (is_at_edge && !is_still_whole)) && !target.contains("ToLocalShape") &&
      !target.contains("ToShardShape"))
    return;
  throw BadInput(
      "the program is sharded, but not yet cut into one for each chip; compile it with the options "
      "xla_dump_to=DIR, xla_dump_hlo_pass_re=spmd-partitioning and xla_dump_large_constants=True, "
      "and give the file with after_spmd-partitioning in its name");
}

void require_supported(const Module& module) {
  constexpr size_t kMostListed = 100;
  std::map<std::string, std::pair<int, int>> missing;  // The first line, and how many there are.
  const auto miss = [&](std::string_view what, int line) {
    ++missing.try_emplace(excerpt(what), line, 0).first->second.second;
  };
  for (const Computation& computation : module.computations) {
    for (const Instruction& it : computation.instructions) {
      module.at(it, [&] {
        require_partitioned(module, it);
        if (!it.type.unsupported.empty()) miss(it.type.unsupported, it.line);
        if (it.opcode != "parameter" && !all_rules().contains(rule_name(it)))
          miss(rule_name(it), it.line);
      });
    }
  }
  if (missing.empty()) return;
  std::string list;
  for (const auto& [what, uses] : missing | std::views::take(kMostListed))
    list += fmt::format("\n  {}, {} line {}", what,
                        uses.second == 1 ? "on" : fmt::format("{} times from", uses.second),
                        uses.first);
  throw BadInput("{} has ops or types that podemu has not; compute those parts outside it:{}",
                 module.file, list);
}

std::vector<Session::Summary> summarise(const Module& module) {
  const Rules collectives = collective_rules();
  std::vector<Session::Summary> summaries;
  for (const Computation& computation : module.computations) {
    Session::Summary summary{static_cast<double>(computation.instructions.size())};
    for (const Instruction& it : computation.instructions) {
      summary.communicates |=
          module.chips() > 1 && !it.operands.empty() && collectives.contains(it.opcode);
      summary.multiplies |= it.opcode == "dot" || it.opcode == "convolution";
      for (const int callee : it.callees) summary.add(summaries[callee]);
    }
    summaries.push_back(summary);
  }
  return summaries;
}

}  // namespace

std::string_view rule_name(const Instruction& instruction) {
  if (instruction.opcode != "custom-call") return instruction.opcode;
  const std::string_view target = instruction.attributes.quoted("custom_call_target");
  return target.contains("python") && instruction.type.arrays.empty() ? "a callback without results"
                                                                      : target;
}

Value fenced(const Value& x, const Values& after) {
  Values operands{x};
  operands.append_range(after);
  return x.builder->append(op::Barrier{static_cast<int>(x.builder->program().nodes.size())},
                           x.shape, operands);
}

ProgramBuilder& Site::builder() const { return importer.builder(); }

const Shape& Site::shape(size_t which) const {
  if (which >= instruction.type.arrays.size()) throw BadInput("it is declared with too few arrays");
  return instruction.type.arrays[which].shape;
}

const Value& Site::operator[](size_t which) const {
  if (which >= operands.size() || operands[which]->size() != 1)
    throw BadInput("it needs an array as operand {}", which);
  return operands[which]->front();
}

Values Site::arrays() const {
  Values all;
  for (const Values* operand : operands) {
    if (std::ssize(all) > kMostWork)
      throw BadInput("its operands have more than {} arrays", kMostWork);
    all.append_range(*operand);
  }
  return all;
}

int64_t Site::dimension() const {
  const Dims dimensions = attributes().integers("dimensions");
  if (dimensions.size() != 1) throw BadInput("it must name one dimension");
  return dimensions[0];
}

const Computation& Site::callee(size_t which) const {
  if (which >= instruction.callees.size()) throw BadInput("it names too few computations");
  return importer.session().module.computations[instruction.callees[which]];
}

Values Importer::evaluate(const Site& site, const std::vector<Values>& arguments, bool on_arrays) {
  const Instruction& it = site.instruction;
  if (it.opcode == "parameter") return arguments[Scanner(it.literal).integer()];
  if (on_arrays && it.opcode == "call") return map(site.callee(), site.arrays());
  if (on_arrays && (it.opcode == "reshape" || it.opcode == "broadcast" || it.opcode == "bitcast") &&
      site.shape().rank() == 0)
    return {bitcast(site[0], site.shape().type)};
  if (on_arrays && !works_on_arrays(it))
    throw BadInput("only elementwise ops can combine or compare elements");
  return all_rules().find(rule_name(it))->second(site);
}

std::vector<Values> Importer::trace(const Computation& computation,
                                    const std::vector<Values>& arguments, bool on_arrays) {
  if (arguments.size() != computation.parameters.size())
    throw BadInput("it passes {} to a computation that takes {}",
                   counted(std::ssize(arguments), "argument"), computation.parameters.size());
  if (++session_.depth > kDeepestNesting)
    throw BadInput("calls are nested more than {} deep", kDeepestNesting);
  std::vector<Values> values;
  values.reserve(computation.instructions.size());
  for (const Instruction& it : computation.instructions) {
    Site site{*this, computation, it};
    for (const int operand : it.operands) site.operands.push_back(&values[operand]);
    session_.module.at(it, [&] {
      const int64_t before = std::ssize(builder_.program().nodes);
      // What combines elements goes by the name of the op that it serves.
      if (!on_arrays && it.opcode != "parameter") builder_.label(session_.module.label_of(it));
      values.push_back(evaluate(site, arguments, on_arrays));
      if (!on_arrays) require_declared(values.back(), it.type);
      session_.work += 1 + std::ssize(values.back()) / 8 + std::ssize(it.literal) / 64 +
                       (it.callees.empty() ? std::ssize(builder_.program().nodes) - before : 0);
      if (session_.work > kMostWork || std::ssize(builder_.program().nodes) > kMostWork)
        throw BadInput(
            "with its calls and loops written out, the program has more than {} ops; cut it into "
            "steps",
            kMostWork);
    });
  }
  --session_.depth;
  return values;
}

Values Importer::call(const Computation& computation, const std::vector<Values>& arguments) {
  return std::move(trace(computation, arguments, false)[computation.root]);
}

Values Importer::map(const Computation& computation, const Values& arguments) {
  std::vector<Values> each;
  Dims dims;
  for (const Value& argument : arguments) {
    each.push_back({argument});
    if (argument.shape.rank() > 0) dims = argument.dims();
  }
  Values results = std::move(trace(computation, each, true)[computation.root]);
  for (Value& result : results) {
    if (result.shape.rank() == 0) result = broadcast(result, dims, {});
  }
  return results;
}

void Importer::find_foldable() {
  constexpr int64_t kMostElements = 64;
  constexpr int kMostSteps = 256;
  const std::vector<Node>& nodes = builder_.program().nodes;
  for (const Node& node : nodes | std::views::drop(steps_from_constants_.size())) {
    const bool can_fold = std::visit(
        []<class Op>(const Op&) {
          return is_among<Op, op::Constant, op::Iota, op::Elementwise, op::Broadcast, op::Reshape,
                          op::Transpose, op::Slice, op::Concatenate, op::DynamicSlice, op::Reduce>;
        },
        node.op);
    int steps = can_fold && node.shape.elements() <= kMostElements ? 1 : -1;
    for (const int operand : node.operands) {
      const int before = steps_from_constants_[operand];
      steps = steps < 0 || before < 0 || steps + before > kMostSteps ? -1 : steps + before;
    }
    steps_from_constants_.push_back(steps);
  }
}

std::optional<double> Importer::known(const Value& scalar) {
  find_foldable();
  if (steps_from_constants_[scalar.node] < 0 || scalar.shape.elements() != 1) return std::nullopt;
  const auto [place, is_new] = known_.try_emplace(scalar.node);
  if (!is_new) return place->second;
  const auto* constant = std::get_if<op::Constant>(&builder_.program().nodes[scalar.node].op);
  session_.work += steps_from_constants_[scalar.node];
  return place->second =
             (constant != nullptr ? constant->value
                                  : Evaluator(builder_.program(), {scalar.node}).on({})[0])
                 .values()[0];
}

Program Importer::finish() {
  find_foldable();
  Program program = builder_.program();
  std::set<int> folded;
  const auto fold = [&](int node) {
    // A scalar that is repeated is quicker to read than an array.
    while (std::holds_alternative<op::Broadcast>(program.nodes[node].op))
      node = program.nodes[node].operands[0];
    if (steps_from_constants_[node] > 1) folded.insert(node);
  };
  for (const auto [node, steps] : std::views::zip(program.nodes, steps_from_constants_)) {
    if (steps < 0) std::ranges::for_each(node.operands, fold);
  }
  for (const ProgramResult& result : program.results) fold(result.node);
  const std::vector<Tensor> values =
      Evaluator(program, std::ranges::to<std::vector>(folded)).on({});
  for (const auto [node, value] : std::views::zip(folded, values))
    program.nodes[node] = {op::Constant{value}, value.shape, {}, program.nodes[node].label};
  return reorder(simplify(form_reduce_scatters(simplify(rearrange(simplify(program))))));
}

void require_chips(const Module& module, int chips) {
  if (module.chips() == chips || module.chips() == 1) return;
  throw BadInput("{} is for {}, and the slice has {}; choose another with --slice", module.file,
                 counted(module.chips(), "chip"), chips);
}

Imported to_program(const Module& module, int chips, const std::map<int, int>& updates) {
  require_chips(module, chips);
  require_supported(module);
  Session session{module, chips, summarise(module)};
  Importer importer(session);
  ProgramBuilder& builder = importer.builder();
  std::vector<Values> arguments;
  Values parameters;
  for (const int place : module.main().parameters) {
    const Instruction& parameter = module.main().instructions[place];
    builder.label(module.at(parameter, [&] { return module.label_of(parameter); }));
    Values& arrays = arguments.emplace_back();
    for (const Type::Array& array : parameter.type.arrays)
      arrays.push_back(builder.parameter(array.shape));
    parameters.append_range(arrays);
  }
  for (const Value& result : importer.call(module.main(), arguments)) {
    const auto update = updates.find(static_cast<int>(builder.program().results.size()));
    update == updates.end() ? builder.output(result)
                            : builder.update(parameters.at(update->second), result);
  }
  return {importer.finish(), std::ranges::to<std::vector>(session.caveats)};
}

}  // namespace podemu::hlo
