#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "chip/shape.h"
#include "chip/sparse/embedding_spec.h"
#include "runtime/workloads/dlrm/click_file.h"

namespace podemu {

enum class Recommender : uint8_t { Dlrm, WideAndDeep };

std::string_view name(Recommender variant);
Recommender parse_recommender(std::string_view text);  // Throws BadInput.

// A zero, or nothing, is chosen by resolved().
struct DlrmConfig {
  Recommender variant = Recommender::Dlrm;
  int64_t tables = 0;
  Dims rows{100'000};  // For all tables, or for each.
  int64_t dim = 32;
  int64_t ids_per_sample = 0;
  int64_t dense_features = 0;
  int64_t batch = 0;         // Samples in all.
  Dims bottom_mlp{128, 64};  // Hidden layers. The last ones give `dim` and 1.
  Dims top_mlp{256, 128};
  DType type = DType::BF16;  // Of the MLPs' activations and products.

  BagCombiner combiner = BagCombiner::Sum;
  TableSharding sharding = TableSharding::Auto;
  EmbeddingUnit unit = EmbeddingUnit::SparseCore;
  OptimizerKind optimizer = OptimizerKind::Adagrad;
  double learning_rate = 0;  // Adam's, for the MLPs.
  double embedding_rate = 0;

  std::optional<double> zipf;             // The exponent of generated ids.
  std::shared_ptr<const ClickFile> file;  // In their place.

  // With rows for each table. Throws BadInput.
  DlrmConfig resolved(int chips) const;
};

}  // namespace podemu
