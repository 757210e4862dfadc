#include "runtime/workloads/transformer_config.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/errors.h"
#include "base/text.h"
#include "base/units.h"
#include "runtime/program/mesh.h"
#include "runtime/workloads/default_to.h"

namespace podemu {
namespace {

void require_divides(std::string_view axis, int64_t parts, std::string_view flag, int64_t size) {
  if (size % parts == 0) return;
  throw BadInput("the mesh's {}={} does not divide {} {}; use {} {}, or another mesh", axis, parts,
                 flag, size, flag, round_up(size, parts));
}

}  // namespace

Mlp parse_mlp(std::string_view text) {
  const std::string name = lowercase(text);
  if (name == "relu") return Mlp::Relu;
  if (name == "gelu") return Mlp::Gelu;
  if (name == "swiglu") return Mlp::Swiglu;
  throw BadInput("'{}' is not a kind of MLP; use relu, gelu or swiglu", text);
}

Parallelism parse_parallelism(std::string_view text, int chips) {
  Parallelism mesh;
  int64_t pipeline = 1;
  const std::map<std::string, int64_t*> sizes{{"data", &mesh.data},
                                              {"fsdp", &mesh.fsdp},
                                              {"tensor", &mesh.tensor},
                                              {"pipeline", &pipeline}};
  for (const MeshAxis& axis : parse_mesh(text, chips)) {
    if (!sizes.contains(axis.name))
      throw BadInput("mesh '{}': a transformer has no axis '{}'; use data, fsdp and tensor", text,
                     axis.name);
    *sizes.at(axis.name) = axis.size;
  }
  if (pipeline != 1)
    throw BadInput("mesh '{}': pipeline parallelism is not modelled yet; use pipeline=1", text);
  return mesh;
}

std::string to_string(const Parallelism& mesh) {
  return fmt::format("data={},fsdp={},tensor={}", mesh.data, mesh.fsdp, mesh.tensor);
}

TransformerConfig TransformerConfig::resolved(const Topology& topology) const {
  constexpr int64_t kDefaultHeads = 8;
  constexpr int64_t kSmallestDefaultBatch = 16;
  if (!is_float(type)) throw BadInput("a transformer computes in bf16 or f32, not {}", name(type));
  TransformerConfig full = *this;
  default_to(full.d_ff, 4 * d_model);
  default_to(full.heads, head_dim > 0 ? std::max<int64_t>(1, d_model / head_dim) : kDefaultHeads);
  default_to(full.head_dim, ceil_div(d_model, full.heads));
  default_to(full.kv_heads, full.heads);
  // Adam moves every weight by about the rate, so a wider layer needs a smaller one.
  default_to(full.learning_rate, std::min(0.01, 0.4 / static_cast<double>(d_model)));
  if (mesh.data == 0) {
    // A batch of 0 is still to be chosen, and gcd then gives all chips.
    const int64_t batch_shards = std::gcd(topology.chips(), batch);
    const int64_t fsdp = std::gcd(batch_shards, d_model);
    const int64_t tensor = topology.chips() / batch_shards;
    if (std::gcd(full.kv_heads, std::gcd(full.d_ff, vocab)) % tensor != 0) {
      throw BadInput("no mesh shares --batch {} and this model among {} chips; use --batch {}",
                     batch, topology.chips(), round_up(batch, topology.chips()));
    }
    full.mesh = {batch_shards / fsdp, fsdp, tensor};
  }
  const auto [data, fsdp, tensor] = full.mesh;
  default_to(full.batch, round_up(kSmallestDefaultBatch, data * fsdp));

  require_covers(full.mesh.axes(), topology);
  if (full.heads % full.kv_heads != 0) {
    throw BadInput("--kv-heads {} does not divide --heads {}; choose one that does", full.kv_heads,
                   full.heads);
  }
  require_divides("data x fsdp", data * fsdp, "--batch", full.batch);
  require_divides("fsdp", fsdp, "--d-model", d_model);
  require_divides("tensor", tensor, "--heads", full.heads);
  require_divides("tensor", tensor, "--kv-heads", full.kv_heads);
  require_divides("tensor", tensor, "--d-ff", full.d_ff);
  require_divides("tensor", tensor, "--vocab", vocab);
  return full;
}

}  // namespace podemu
