#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Checkpoints of users' programs hash what is serialised here, so fields keep their order.

namespace podemu {

// What a bag's weighted sum is divided by: 1, the sum of its weights, or the root of the sum of
// their squares. Where that is zero, so is the result.
enum class BagCombiner : uint8_t { Sum, Mean, Sqrtn };

enum class TableSharding : uint8_t { Auto, Row, Column, Table, Replicated };

// Where the tables live and are worked on. It changes the time, and never the values.
enum class EmbeddingUnit : uint8_t { SparseCore, TensorCore, Host };

enum class OptimizerKind : uint8_t { Sgd, Adagrad, Adam };

std::string_view name(BagCombiner combiner);
std::string_view name(TableSharding sharding);
std::string_view name(EmbeddingUnit unit);
std::string_view name(OptimizerKind kind);
// These throw BadInput.
BagCombiner parse_combiner(std::string_view text);
TableSharding parse_table_sharding(std::string_view text);
EmbeddingUnit parse_embedding_unit(std::string_view text);
OptimizerKind parse_optimizer(std::string_view text);

// Only the rows that a batch names change, and only their state decays.
struct SparseOptimizer {
  OptimizerKind kind = OptimizerKind::Sgd;
  double first_decay = 0.9;  // These two are Adam's.
  double second_decay = 0.999;
  double epsilon = 1e-8;

  // The arrays that it keeps beside a table. They start at zero.
  int64_t slots() const { return static_cast<int64_t>(kind); }

  bool operator==(const SparseOptimizer&) const = default;
  void serialize(auto& archive) { archive(kind, first_decay, second_decay, epsilon); }
};

struct TableSpec {
  std::string name;
  int64_t rows = 1;
  int64_t width = 1;
  // Sets aside room. A bag may be longer, as long as all of a chip's bags fit all tables' room.
  int64_t ids_per_sample = 1;
  BagCombiner combiner = BagCombiner::Sum;
  TableSharding sharding = TableSharding::Auto;
  double deviation = 0.05;  // Of its first values, which are uniform round zero.

  bool operator==(const TableSpec&) const = default;
  void serialize(auto& archive) {
    archive(name, rows, width, ids_per_sample, combiner, sharding, deviation);
  }
};

// Tables of f32 that are looked up and updated together, in one exchange.
struct EmbeddingSpec {
  std::string name = "embeddings";
  int64_t samples = 1;  // On each chip.
  std::vector<TableSpec> tables;
  SparseOptimizer optimizer;
  EmbeddingUnit unit = EmbeddingUnit::SparseCore;
  uint64_t seed = 0;
  int cores = 4;  // SparseCores on a chip (ISCA). Each takes an equal run of the samples.

  bool operator==(const EmbeddingSpec&) const = default;
  void serialize(auto& archive) { archive(name, samples, tables, optimizer, unit, seed, cores); }
};

// The steps of a lookup and of its update, in their order. See docs/embeddings.md.
enum class SparseStage : uint8_t {
  Create,
  Deduplicate,
  SendIds,
  Fetch,
  SendVectors,
  Combine,
  Reduce,
  SendGradients,
  Densify,
  Apply,
};

constexpr bool is_exchange(SparseStage stage) {
  return stage == SparseStage::SendIds || stage == SparseStage::SendVectors ||
         stage == SparseStage::SendGradients;
}

// What an operand of a stage is.
enum class SparseRole : uint8_t {
  Other,
  Rows,  // The tables themselves.
  Ids,
  Offsets,
  Weights,
  Requests,  // From Deduplicate.
  Vectors,   // That have arrived.
  PooledGradient,
  Rate,
  ServedIds,        // That other chips have asked for.
  ServedGradients,  // Of those.
  DenseGradient,    // Of the replicated tables.
};

}  // namespace podemu
