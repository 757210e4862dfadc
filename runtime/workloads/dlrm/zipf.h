#pragma once

#include <cstdint>
#include <vector>

#include "chip/sparse/id_counts.h"

namespace podemu {

// Ids of which the one of rank k has a chance in proportion to k^-exponent.
//
// Neighbouring ranks share a bucket and one chance where theirs differ by less than 1%. A bucket is
// drawn in constant time, by Walker's aliases. Ranks are spread over the ids, as hashing would.
class ZipfIds {
 public:
  ZipfIds(int64_t rows, double exponent);

  // For 64 random bits. `shift` is a table's own, and below the number of rows.
  int64_t draw(uint64_t bits, int64_t shift) const {
    const Int128 scaled = Int128{bits} * std::ssize(buckets_);
    const Bucket& own = buckets_[static_cast<size_t>(scaled >> 64)];
    const Bucket& bucket = static_cast<uint64_t>(scaled) < own.kept ? own : buckets_[own.alias];
    return id_of_rank(
        bucket.first + static_cast<int64_t>(Int128{scattered(bits)} * bucket.ranks >> 64), shift);
  }

  // With about that many ids listed one by one.
  IdDistribution distribution(int64_t shift, int64_t frequent) const;

 private:
  struct Bucket {
    int64_t first = 0;
    int64_t ranks = 0;
    double chance = 0;           // Of all its ranks.
    uint64_t kept = UINT64_MAX;  // Of the draws that land on it, out of 2^64.
    size_t alias = 0;
  };

  int64_t id_of_rank(int64_t rank, int64_t shift) const {
    if (rows_ > INT32_MAX) return static_cast<int64_t>((Int128{rank} * stride_ + shift) % rows_);
    return (rank * stride_ + shift) % rows_;
  }
  void find_aliases();

  int64_t rows_;
  int64_t stride_;
  std::vector<Bucket> buckets_;
};

}  // namespace podemu
