#include "chip/sparse/embedding_spec.h"

#include <array>

#include "base/choices.h"

namespace podemu {
namespace {

constexpr Choices<BagCombiner, 3> kCombiners{"a combiner", {"sum", "mean", "sqrtn"}};
constexpr Choices<TableSharding, 5> kShardings{"a way to shard tables",
                                               {"auto", "row", "column", "table", "replicated"}};
constexpr Choices<EmbeddingUnit, 3> kUnits{"a place for embeddings",
                                           {"sparsecore", "tensorcore", "host"}};
constexpr Choices<OptimizerKind, 3> kOptimizers{"an optimizer", {"sgd", "adagrad", "adam"}};

}  // namespace

std::string_view name(BagCombiner combiner) { return kCombiners.name(combiner); }
std::string_view name(TableSharding sharding) { return kShardings.name(sharding); }
std::string_view name(EmbeddingUnit unit) { return kUnits.name(unit); }
std::string_view name(OptimizerKind kind) { return kOptimizers.name(kind); }

BagCombiner parse_combiner(std::string_view text) { return kCombiners.parse(text); }
TableSharding parse_table_sharding(std::string_view text) { return kShardings.parse(text); }
EmbeddingUnit parse_embedding_unit(std::string_view text) { return kUnits.parse(text); }
OptimizerKind parse_optimizer(std::string_view text) { return kOptimizers.parse(text); }

}  // namespace podemu
