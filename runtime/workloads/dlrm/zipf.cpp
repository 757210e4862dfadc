#include "runtime/workloads/dlrm/zipf.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace podemu {

ZipfIds::ZipfIds(int64_t rows, double exponent)
    : rows_(rows), stride_(static_cast<int64_t>(static_cast<double>(rows) / std::numbers::phi)) {
  while (std::gcd(stride_, rows_) != 1) ++stride_;
  constexpr double kSpread = 0.01;
  const double growth = kSpread / std::max(exponent, kSpread);
  double total = 0;
  for (int64_t first = 0; first < rows; first += buckets_.back().ranks) {
    const auto wanted = static_cast<int64_t>(static_cast<double>(first) * growth);
    const int64_t ranks = std::clamp<int64_t>(wanted, 1, rows - first);
    const double middle = static_cast<double>(2 * first + ranks + 1) / 2;
    buckets_.push_back({first, ranks, static_cast<double>(ranks) * std::pow(middle, -exponent)});
    total += buckets_.back().chance;
  }
  for (Bucket& bucket : buckets_) bucket.chance /= total;
  find_aliases();
}

// Each bucket with less than an even share is filled up from one with more.
void ZipfIds::find_aliases() {
  std::vector<double> shares;
  std::vector<size_t> light;
  std::vector<size_t> heavy;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    buckets_[i].alias = i;
    shares.push_back(buckets_[i].chance * static_cast<double>(buckets_.size()));
    (shares[i] < 1 ? light : heavy).push_back(i);
  }
  while (!light.empty() && !heavy.empty()) {
    const size_t taker = light.back();
    const size_t giver = heavy.back();
    light.pop_back();
    buckets_[taker].kept = static_cast<uint64_t>(std::max(shares[taker], 0.0) * 0x1p64);
    buckets_[taker].alias = giver;
    shares[giver] -= 1 - shares[taker];
    if (shares[giver] >= 1) continue;
    heavy.pop_back();
    light.push_back(giver);
  }
}

IdDistribution ZipfIds::distribution(int64_t shift, int64_t frequent) const {
  IdDistribution distribution;
  for (const Bucket& bucket : buckets_) {
    const double chance = bucket.chance / static_cast<double>(bucket.ranks);
    const int64_t listed = std::clamp<int64_t>(frequent - bucket.first, 0, bucket.ranks);
    for (int64_t rank = bucket.first; rank < bucket.first + listed; ++rank)
      distribution.frequent.push_back({id_of_rank(rank, shift), chance});
    if (listed < bucket.ranks)
      distribution.rare.push_back({static_cast<double>(bucket.ranks - listed), chance});
  }
  return distribution;
}

}  // namespace podemu
