#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "chip/dtype.h"
#include "ici/topology.h"
#include "runtime/program/mesh.h"

namespace podemu {

enum class Mlp : uint8_t { Relu, Gelu, Swiglu };

Mlp parse_mlp(std::string_view text);  // Throws BadInput.

// How the chips share a training step.
struct Parallelism {
  int64_t data = 1;    // Chips with other sequences and their own copy of the weights.
  int64_t fsdp = 1;    // Chips with other sequences, which each keep a share of the weights.
  int64_t tensor = 1;  // Chips with the same sequences and other heads, MLP columns and tokens.

  std::vector<MeshAxis> axes() const {
    return {{"data", data}, {"fsdp", fsdp}, {"tensor", tensor}};
  }
};

// Reads data=2,fsdp=8,tensor=4. One size may be -1, for all the chips that are left.
Parallelism parse_parallelism(std::string_view text, int chips);
std::string to_string(const Parallelism& mesh);

// A zero is chosen by resolved().
struct TransformerConfig {
  int64_t layers = 2;
  int64_t d_model = 128;
  int64_t d_ff = 0;
  int64_t heads = 0;
  int64_t head_dim = 0;
  int64_t kv_heads = 0;
  int64_t vocab = 256;
  int64_t seq = 128;
  int64_t batch = 0;  // Sequences in all.
  Mlp mlp = Mlp::Gelu;
  DType type = DType::BF16;  // Of activations and products. Weights and Adam's state are f32.
  double learning_rate = 0;
  Parallelism mesh{0, 0, 0};

  // Throws BadInput if the mesh does not divide the model.
  TransformerConfig resolved(const Topology& topology) const;
};

}  // namespace podemu
