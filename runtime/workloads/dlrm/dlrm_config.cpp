#include "runtime/workloads/dlrm/dlrm_config.h"

#include "base/choices.h"
#include "runtime/workloads/default_to.h"

namespace podemu {
namespace {

constexpr Choices<Recommender, 2> kVariants{"a variant of dlrm", {"dlrm", "wide-and-deep"}};

}  // namespace

std::string_view name(Recommender variant) { return kVariants.name(variant); }
Recommender parse_recommender(std::string_view text) { return kVariants.parse(text); }

DlrmConfig DlrmConfig::resolved(int chips) const {
  constexpr int64_t kSamplesOnAChip = 128;
  if (!is_float(type)) throw BadInput("dlrm computes in bf16 or f32, not {}", name(type));
  DlrmConfig full = *this;
  if (file) {
    if (zipf || ids_per_sample > 1)
      throw BadInput(
          "--data has its own ids, at most one in a bag; leave out --zipf and --ids-per-sample");
    full.tables = file->tables;
    full.dense_features = file->dense_features;
  }
  default_to(full.tables, rows.size() > 1 ? std::ssize(rows) : 26);
  default_to(full.dense_features, 13);
  default_to(full.ids_per_sample, file ? 1 : 4);
  default_to(full.batch, kSamplesOnAChip * chips);
  default_to(full.learning_rate, 0.005);
  // A row's gradient grows with the length of the bags. The other two do not mind its size.
  default_to(full.embedding_rate, optimizer == OptimizerKind::Sgd
                                      ? 0.1 / static_cast<double>(full.ids_per_sample)
                                      : 0.02);
  full.zipf = zipf.value_or(1.05);

  if (rows.size() == 1) full.rows.assign(full.tables, rows[0]);
  if (std::ssize(full.rows) != full.tables) {
    throw BadInput("--rows has {} sizes, and there are {} tables; give one size, or one for each",
                   rows.size(), full.tables);
  }
  if (full.batch % chips != 0) {
    throw BadInput("--batch {} does not divide among {} chips; use --batch {}", full.batch, chips,
                   round_up(full.batch, chips));
  }
  return full;
}

}  // namespace podemu
