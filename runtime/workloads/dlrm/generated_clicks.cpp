#include "runtime/workloads/dlrm/generated_clicks.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numbers>

#include "runtime/workloads/dlrm/zipf.h"

namespace podemu {
namespace {

// The deviations of the two parts of a click's log-odds.
constexpr double kDenseSignal = 1;
constexpr double kSparseSignal = 2;
constexpr int64_t kTablesWithSignal = 4;

uint64_t bits_of(uint64_t key, uint64_t index) { return scattered(scattered(key + index) ^ key); }
double share_of(uint64_t bits) { return static_cast<double>(bits >> 11) / 0x1p53; }

class GeneratedClicks final : public Clicks {
 public:
  GeneratedClicks(const DlrmConfig& config, uint64_t seed)
      : ids_per_sample_(config.ids_per_sample),
        exponent_(config.zipf.value()),
        dense_key_(bits_of(scattered(seed), 0)) {
    for (const int64_t rows : config.rows) {
      const ZipfIds& ids = by_rows_.try_emplace(rows, rows, exponent_).first->second;
      const uint64_t key = bits_of(scattered(seed), 1 + tables_.size());
      tables_.push_back({&ids, key, static_cast<int64_t>(scattered(key) % rows)});
    }
  }

  size_t bag(uint64_t sample, int table, std::span<int64_t> ids) const override {
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = id(sample, tables_[table], i);
    return ids.size();
  }

  bool features(uint64_t sample, std::span<float> dense) const override {
    const uint64_t first = sample * (dense.size() + 1);
    double of_dense = 0;
    for (size_t i = 0; i < dense.size(); ++i) {
      const double share = share_of(bits_of(dense_key_, first + 1 + i));
      dense[i] = static_cast<float>((2 * share - 1) * std::numbers::sqrt3);
      of_dense += i % 2 == 0 ? dense[i] : -dense[i];
    }
    const int64_t tables = std::min(kTablesWithSignal, std::ssize(tables_));
    double of_ids = 0;
    for (const Table& table : std::span(tables_).first(tables)) {
      for (int64_t i = 0; i < ids_per_sample_; ++i)
        of_ids += bits_of(~table.key, id(sample, table, i)) >> 63 == 0 ? 1 : -1;
    }
    const double odds = kDenseSignal * of_dense / std::sqrt(dense.size()) +
                        kSparseSignal * of_ids / std::sqrt(tables * ids_per_sample_);
    return share_of(bits_of(dense_key_, first)) * (1 + std::exp(-odds)) < 1;
  }

  bool has_distribution() const override { return true; }

  IdDistribution distribution(int table, int64_t frequent) const override {
    IdDistribution distribution = tables_[table].ids->distribution(tables_[table].shift, frequent);
    distribution.ids_per_sample = static_cast<double>(ids_per_sample_);
    return distribution;
  }

  std::string identity() const override { return fmt::format("zipf {}", exponent_); }

 private:
  struct Table {
    const ZipfIds* ids;
    uint64_t key;
    int64_t shift;
  };

  int64_t id(uint64_t sample, const Table& table, uint64_t place) const {
    return table.ids->draw(bits_of(table.key, sample * ids_per_sample_ + place), table.shift);
  }

  int64_t ids_per_sample_;
  double exponent_;
  uint64_t dense_key_;
  std::map<int64_t, ZipfIds> by_rows_;
  std::vector<Table> tables_;
};

}  // namespace

std::shared_ptr<const Clicks> generated_clicks(const DlrmConfig& config, uint64_t seed) {
  return std::make_shared<GeneratedClicks>(config, seed);
}

}  // namespace podemu
