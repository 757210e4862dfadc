#include "runtime/workloads/hlo/hlo_workload.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/hlo/import.h"
#include "runtime/program/random.h"
#include "runtime/workloads/hlo/array_file.h"
#include "runtime/workloads/hlo/signature.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

// For a job without inputs: small random floats that replicas share, and zeros for the rest.
Program generated_state(const Signature& signature, int chips, uint64_t seed) {
  constexpr double kDeviation = 0.02;
  ProgramBuilder builder(chips);
  for (const auto [number, array] : std::views::enumerate(signature.parameters)) {
    builder.label(array.label);
    const Shape& shard = array.shard;
    if (!is_float(shard.type) || shard.elements() > INT32_MAX) {
      builder.output(builder.filled(shard, 0));
      continue;
    }
    Value key = random_key(builder, seed, number);
    for (const auto& split : array.placed().sharding.splits) {
      if (!split) continue;
      const Value blocks = builder.constant(
          Tensor::of({DType::U32, {chips}}, {split->of_chip.begin(), split->of_chip.end()}));
      key = random_bits(key, gather(blocks, builder.partition_id()));
    }
    const Value units = random_unit(key, builder.iota({DType::U32, {shard.elements()}}, 0));
    builder.output(reshape(convert(units * kDeviation, shard.type), shard.dims));
  }
  return builder.program();
}

// As JAX does with NumPy's 64-bit defaults, it narrows floats, and integers that fit.
void require_fits(const FileArray& given, const Signature::Array& wanted, size_t number) {
  const Shape whole = wanted.placed().whole();
  const Shape found{given.type, given.layout.dims};
  const auto refuse = [&](std::string_view remedy) {
    throw BadInput("{} is {}, and parameter {}, {}, is {}; {}", given.name, to_string(found),
                   number, wanted.label, to_string(whole), remedy);
  };
  if (found.dims != whole.dims) refuse("give whole arrays, in the order of the parameters");
  if (found.type == whole.type || is_float(whole.type)) return;
  if (is_float(found.type)) refuse("convert it first");
  const Dims origin(found.dims.size());
  if (given.read(origin, whole).values() != given.read(origin, found).values())
    refuse("some of its values do not fit that type");
}

std::vector<FileArray> read_inputs(const std::vector<std::string>& files,
                                   const Signature& signature) {
  std::vector<FileArray> arrays;
  for (const std::string& file : files) arrays.append_range(read_arrays(file));
  if (!files.empty() && arrays.size() != signature.parameters.size()) {
    throw BadInput(
        "the program takes {}, and --input gives {}; note that JAX drops arguments that are not "
        "used, unless it has keep_unused=True",
        counted(std::ssize(signature.parameters), "array"), arrays.size());
  }
  for (size_t number = 0; number < arrays.size(); ++number)
    require_fits(arrays[number], signature.parameters[number], number);
  return arrays;
}

void require_next_arguments(const Signature& signature, std::vector<std::string>& notices) {
  if (signature.pairing == Signature::Pairing::Doubtful) {
    throw BadInput(
        "a second step needs the donated arguments back among the results, in their order and with "
        "their shardings; donate only the state, and give jit out_shardings for it");
  }
  if (signature.pairing == Signature::Pairing::FirstOfSeveral) {
    notices.push_back(fmt::format(
        "several results could be the next step's arguments; it takes those from number {} on",
        signature.updates.begin()->first));
  }
}

// If the module does not say how chips share it, and they differ, the chips become a first
// dimension.
Tensor whole_result(const Signature::Array& result, int chips,
                    const std::function<Tensor(ChipId)>& shard_of) {
  const StateArray array = result.placed();
  std::vector<ChipId> holders = whole_slice(chips)[0];
  if (result.sharding) holders = array.sources_among(holders, chips);
  const auto shards = holders | std::views::transform(shard_of) | std::ranges::to<std::vector>();
  if (result.sharding) return array.join(holders, shards);
  if (std::ranges::count(shards, shards[0]) == chips) return shards[0];
  Tensor stacked{{result.shard.type, joined({chips}, result.shard.dims)}};
  for (const Tensor& shard : shards) stacked.data.append_range(shard.data);
  return stacked;
}

fs::path result_file(const fs::path& folder, int64_t number) {
  return folder / fmt::format("{}.npy", number);
}

// No run ends on a folder that it cannot write, and none writes over what it reads.
void require_writable(const HloConfig& config, int64_t results) {
  std::error_code unreadable;
  fs::path existing = fs::absolute(config.output);
  while (!fs::exists(existing, unreadable) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!fs::is_directory(existing, unreadable) || access(existing.c_str(), W_OK) != 0)
    throw BadInput("{} cannot be written; give --output a folder of yours", config.output.string());
  for (const std::string& input : config.inputs) {
    const int64_t number =
        parse_count(fs::weakly_canonical(input).stem().string()).value_or(results);
    if (number < results && fs::equivalent(input, result_file(config.output, number), unreadable))
      throw BadInput("result {} would replace the input {}; give --output another folder", number,
                     input);
  }
}

double product_flops(const Program& program) {
  double flops = 0;
  for (const Node& node : program.nodes) {
    if (const auto* dot = std::get_if<op::Dot>(&node.op)) {
      const int64_t depth =
          product(pick(program.nodes[node.operands[0]].shape.dims, dot->dims.left_contracted));
      flops += 2 * static_cast<double>(depth) * static_cast<double>(node.shape.elements());
    } else if (const auto* loop = std::get_if<op::Loop>(&node.op)) {
      flops += product_flops(*loop->body) * static_cast<double>(loop->trips.value_or(1));
    }
  }
  return flops;
}

}  // namespace

Workload hlo_workload(const Topology& topology, const hlo::Module& module, const HloConfig& config,
                      uint64_t seed) {
  hlo::require_chips(module, topology.chips());
  return hlo_workload(topology, module, Signature(module), config, seed);
}

Workload hlo_workload(const Topology& topology, const hlo::Module& module,
                      const Signature& signature, const HloConfig& config, uint64_t seed) {
  const int chips = topology.chips();
  auto [step, caveats] = hlo::to_program(module, chips, signature.updates);
  const std::vector<FileArray> inputs = read_inputs(config.inputs, signature);
  if (config.repeats) require_next_arguments(signature, caveats);

  Workload workload{
      .name = "hlo", .start = generated_state(signature, chips, seed), .step = std::move(step)};
  workload.flops = product_flops(workload.step) * chips;
  workload.summary =
      fmt::format("{}, {} in and {} out", excerpt(module.name),
                  counted(std::ssize(signature.parameters), "array"), signature.results.size());
  if (module.chips() < chips) workload.summary += ", a copy on each chip";
  workload.notices = std::move(caveats);
  workload.has_named_ops = true;
  for (const auto& [result, parameter] : signature.updates) {
    std::optional<Sharding> sharding = signature.parameters[parameter].sharding;
    if (!sharding || signature.pairing == Signature::Pairing::Doubtful) continue;
    sharding->name = fmt::format("parameter {}", parameter);
    workload.shardings[parameter] = *sharding;
  }
  std::vector<std::string_view> given{*module.text};
  for (const FileArray& input : inputs) {
    if (input.file->data() != given.back().data()) given.push_back(*input.file);
  }
  workload.identity = fmt::format("{}, {}", checksum_of(given),
                                  inputs.empty() ? fmt::format("seed {}", seed) : "with inputs");

  if (!inputs.empty()) {
    workload.feed.first_state = [inputs, parameters = signature.parameters](int number,
                                                                            ChipId chip) {
      return inputs[number].read(parameters[number].placed().origin(chip),
                                 parameters[number].shard);
    };
  }
  if (config.output.empty()) return workload;
  require_writable(config, std::ssize(signature.results));
  workload.feed.last_results = [folder = fs::absolute(config.output), results = signature.results,
                                chips](const auto& get) {
    fs::create_directories(folder);
    for (const auto [number, result] : std::views::enumerate(results)) {
      const Tensor whole = whole_result(
          result, chips, [&](ChipId chip) { return get(static_cast<int>(number), chip); });
      if (whole.shape.rank() > result.shard.rank())
        log("the HLO does not say how chips share result {}, so its file has the chips as a first "
            "dimension",
            number);
      write_npy(result_file(folder, number), whole);
    }
  };
  return workload;
}

std::string usual_slice(const hlo::Module& module) {
  const int64_t chips = module.chips();
  if (chips <= 2) return fmt::format("1x1x{}", chips);
  if (std::has_single_bit(static_cast<uint64_t>(chips))) return fmt::format("v4-{}", 2 * chips);
  throw BadInput("{} is for {} chips, which no standard slice has; give --slice, such as {}-torus",
                 module.file, chips, chips);
}

}  // namespace podemu
