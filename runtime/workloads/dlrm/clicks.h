#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "chip/sparse/id_counts.h"

namespace podemu {

// Numbered samples to train on, without end. Any thread may ask for any of them.
class Clicks {
 public:
  virtual ~Clicks() = default;

  // Writes a sample's ids for one table, at most as many as there is room for, and says how many.
  virtual size_t bag(uint64_t sample, int table, std::span<int64_t> ids) const = 0;
  // Writes its dense features, and says whether it was a click.
  virtual bool features(uint64_t sample, std::span<float> dense) const = 0;

  virtual bool has_distribution() const { return false; }
  // With about that many ids listed one by one.
  virtual IdDistribution distribution(int /*table*/, int64_t /*frequent*/) const { return {}; }

  // All that the samples depend on, but the model's sizes and the seed.
  virtual std::string identity() const = 0;
};

}  // namespace podemu
