#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chip/shape.h"
#include "chip/sparse/embedding_spec.h"
#include "chip/tensor.h"
#include "ici/topology.h"

namespace podemu {

// One dimension of an array, cut into equal blocks.
struct Split {
  int64_t blocks = 1;
  std::vector<int64_t> of_chip;

  void serialize(auto& archive) { archive(blocks, of_chip); }
};

// How the chips share an array of a job's state. Chips with the same blocks are replicas.
struct Sharding {
  std::string name;
  std::vector<std::shared_ptr<const Split>> splits;  // By dimension. A missing one is whole.

  void serialize(auto& archive) { archive(name, splits); }
};

// An array that the steps change, and so one that a checkpoint holds.
struct StateArray {
  int parameter = 0;
  Shape shard;
  Sharding sharding;
  std::optional<EmbeddingSpec> tables;  // If it is those, it is saved row by row.

  Shape whole() const;
  Dims origin(ChipId chip) const;
  // For each chip, the first that has the same blocks and is not `lost`, if any is.
  std::vector<std::optional<ChipId>> sources(int chips, const std::vector<ChipId>& lost = {}) const;

  // Those of `some` that are their own source, and so save their blocks.
  std::vector<ChipId> sources_among(std::vector<ChipId> some, int chips) const;

  // Between the whole array, row-major, and the chips' shards.
  Tensor cut(const std::byte* whole, ChipId chip) const;
  Tensor join(const std::vector<ChipId>& chips, const std::vector<Tensor>& shards) const;

  void serialize(auto& archive) { archive(parameter, shard, sharding, tables); }
};

}  // namespace podemu
