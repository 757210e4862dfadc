#include "cli/workload_flags.h"

#include <fmt/ranges.h>

#include "base/errors.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "ocs/files/job_file.h"
#include "runtime/driven/desk.h"
#include "runtime/program/mesh.h"
#include "runtime/workloads/dlrm/dlrm.h"
#include "runtime/workloads/transformer.h"

namespace podemu {
namespace {

constexpr const char* kCollectives = CollectiveFlags::kGroup;
constexpr const char* kMatmul = "matmul";
constexpr const char* kTransformer = "transformer";
constexpr const char* kDlrm = DlrmFlags::kGroup;
constexpr const char* kTraining = "transformer and dlrm";
constexpr const char* kDriven = "driven";  // What the Python package runs.
constexpr const char* kHlo = "HLO files";
constexpr std::array kGroups{kHlo, kCollectives, kMatmul, kTransformer, kDlrm, kTraining};
constexpr std::array kWorkloads{"transformer", "dlrm",           "matmul",     "all-reduce",
                                "all-gather",  "reduce-scatter", "all-to-all", "permute"};

constexpr int64_t kLargestSize = int64_t{1} << 24;
constexpr int64_t kMostLayers = 1024;

}  // namespace

void WorkloadFlags::add_to(CLI::App& command) {
  command.add_option("WORKLOAD", name_, "What to run: a name, XLA's HLO text, or a job file")
      ->type_name(fmt::format("{}|FILE.hlo|FILE.yaml", fmt::join(kWorkloads, "|")))
      ->required()
      ->transform([](const std::string& name) {
        return is_yaml(name) || is_hlo(name) ? name : lowercase(name);
      });
  command.add_option("--seed", seed_, "Of the generated data and first weights")
      ->type_name("N")
      ->capture_default_str();
  command.add_option("--dtype", dtype_, "Element type: f32 for the collectives, bf16 for the rest")
      ->type_name("TYPE");
  command.add_option(
      "--mesh", collective_.mesh,
      "Named axes. For transformer such as data=2,fsdp=8,tensor=4 (as much FSDP as "
      "fits); for a collective any names, with --over; for an HLO file those of its JAX mesh");
  collective_.add_to(command);

  const auto size = [&](const char* group, const std::string& flag, int64_t& value,
                        const char* help, int64_t most = kLargestSize) {
    add_size(command, group, flag, value, help, most);
  };
  size(kMatmul, "--m", matmul_.m, "Rows of the left operand");
  size(kMatmul, "--k", matmul_.k, "The contracted size");
  size(kMatmul, "--n", matmul_.n, "Columns of the right operand");
  size(kTransformer, "--layers", transformer_.layers, "Layers", kMostLayers);
  size(kTransformer, "--d-model", transformer_.d_model, "Width");
  size(kTransformer, "--d-ff", transformer_.d_ff, "Width of the MLP (4 x d-model)");
  size(kTransformer, "--heads", transformer_.heads, "Query heads (8, or d-model / head-dim)");
  size(kTransformer, "--head-dim", transformer_.head_dim, "Width of a head (d-model / heads)");
  size(kTransformer, "--kv-heads", transformer_.kv_heads, "Key and value heads (as many as heads)");
  size(kTransformer, "--vocab", transformer_.vocab, "Tokens in the vocabulary");
  size(kTransformer, "--seq", transformer_.seq, "Tokens in a sequence");
  size(kTraining, "--batch", batch_,
       "In all: sequences (16, rounded up to fit the mesh), or samples (128 for each chip)");
  command.add_option("--mlp", mlp_, "Its activation")
      ->type_name("relu|gelu|swiglu")
      ->capture_default_str()
      ->group(kTransformer);
  const auto read_rate = [this](double rate) {
    if (!(rate > 0 && rate <= 1))
      throw BadInput("--learning-rate takes a number above 0 and up to 1, not {}", rate);
    learning_rate_ = rate;
  };
  command
      .add_option_function<double>("--learning-rate", read_rate,
                                   "Adam's (0.4 / d-model, at most 0.01; for dlrm's MLPs 0.005)")
      ->group(kTraining);
  dlrm_.add_to(command);
  command
      .add_option("--input", hlo_.inputs,
                  "A .npy or safetensors file of the next arguments; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->take_all()
      ->group(kHlo);
  command.add_option("--output", hlo_.output, "Write result i as DIR/i.npy")
      ->type_name("DIR")
      ->take_last()
      ->group(kHlo);
  command
      .add_option("--devices", devices_, "The chip of each device, such as 0,1,3,2; or use --mesh")
      ->type_name("LIST")
      ->take_last()
      ->group(kHlo);
}

std::optional<int64_t> WorkloadFlags::default_steps() const {
  if (is_driven()) return std::nullopt;
  return name_ == kTransformer || name_ == kDlrm ? 10 : 1;
}

bool WorkloadFlags::is_driven() const { return name_ == kDriven; }

hlo::Module& WorkloadFlags::module() const {
  return module_ ? *module_ : module_.emplace(hlo::Module::read(name_));
}

void WorkloadFlags::place_devices(const Topology& topology) const {
  if (collective_.mesh && devices_) throw BadInput("give --mesh or --devices, not both");
  if (collective_.mesh)
    module().place_devices(Mesh(topology, parse_mesh(*collective_.mesh, topology.chips())).chips());
  if (!devices_) return;
  std::vector<ChipId> chips;
  for (const std::string_view field : split(*devices_, ',')) {
    const std::optional<int64_t> chip = parse_count(field);
    if (!chip || *chip >= topology.chips())
      throw BadInput("--devices takes chips' numbers, below {}, not '{}'", topology.chips(),
                     excerpt(field));
    chips.push_back({static_cast<int>(*chip)});
  }
  module().place_devices(std::move(chips));
}

std::optional<std::string> WorkloadFlags::own_slice() const {
  return is_hlo(name_) ? std::optional(usual_slice(module())) : std::nullopt;
}

void WorkloadFlags::require_only(const CLI::App& command, const std::string& group) const {
  for (const CLI::Option* option : command.get_options()) {
    const std::string& owner = option->get_group();
    const bool is_shared = owner == kTraining && (group == kTransformer || group == kDlrm);
    if (option->count() > 0 && owner != group && !is_shared &&
        std::ranges::count(kGroups, owner) > 0) {
      throw BadInput("{} is a flag of {}, not of {}; leave it out", option->get_name(),
                     owner == kHlo ? owner : lowercase(owner), name_);
    }
  }
}

void WorkloadFlags::require_choice_of(Algorithm algorithm) const {
  const std::optional<CollectiveKind> kind = collective_named(name_);
  if (kind && !runs_on_grid(*kind) && algorithm != Algorithm::Auto &&
      algorithm != Algorithm::Direct)
    throw BadInput("{} always sends directly; leave out --algorithm {}", name_, name(algorithm));
}

std::vector<Workload> WorkloadFlags::build(const CLI::App& command, const Topology& topology,
                                           Precision precision) const {
  const std::optional<int64_t> seed = parse_count(seed_);
  if (!seed) throw BadInput("--seed takes a whole number from 0 up, not '{}'", seed_);
  // A precision above the default means nothing on bf16 operands.
  const DType product_type =
      parse_dtype(dtype_.value_or(precision == Precision::Default ? "bf16" : "f32"));

  if (is_driven()) {
    require_only(command, kDriven);
    return {driven_workload(topology)};
  }
  if (is_hlo(name_)) {
    require_only(command, kHlo);
    if (dtype_) throw BadInput("an HLO file has its own types; leave out --dtype");
    place_devices(topology);
    HloConfig config = hlo_;
    config.repeats = command.count("--steps") > 0 && command["--steps"]->results().back() != "1";
    return {hlo_workload(topology, module(), config, *seed)};
  }
  if (name_ == kTransformer) {
    require_only(command, kTransformer);
    TransformerConfig config = transformer_;
    config.type = product_type;
    config.batch = batch_;
    config.learning_rate = learning_rate_;
    config.mlp = parse_mlp(mlp_);
    if (collective_.mesh) config.mesh = parse_parallelism(*collective_.mesh, topology.chips());
    return {transformer_workload(topology, config, *seed)};
  }
  if (name_ == kDlrm) {
    require_only(command, kDlrm);
    if (collective_.mesh)
      throw BadInput("dlrm has no mesh; leave out --mesh, and see --table-sharding");
    DlrmConfig config = dlrm_.config();
    config.type = product_type;
    config.batch = batch_;
    config.learning_rate = learning_rate_;
    return {dlrm_workload(topology, config, *seed)};
  }
  if (name_ == kMatmul) {
    require_only(command, kMatmul);
    if (collective_.mesh) throw BadInput("matmul has no mesh; leave out --mesh");
    return {matmul_workload(
        topology, {matmul_.m, matmul_.k, matmul_.n, parse_dtype(dtype_.value_or("bf16"))}, *seed)};
  }
  if (const std::optional<CollectiveKind> kind = collective_named(name_)) {
    require_only(command, kCollectives);
    return collective_.build(*kind, topology, dtype_, *seed);
  }
  throw BadInput(
      "'{}' is not a workload; use one of {}, or a file that ends in .hlo, .txt or .yaml", name_,
      fmt::join(kWorkloads, ", "));
}

}  // namespace podemu
