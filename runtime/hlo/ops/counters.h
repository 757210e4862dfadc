#pragma once

#include <map>
#include <optional>

#include "runtime/hlo/importer.h"

namespace podemu::hlo {

// What a while loop does with the arrays that it carries, as far as its text and their first
// values tell.
struct Counters {
  struct Counter {
    double first = 0;
    double step = 0;
  };

  explicit Counters(const Site& site);

  std::vector<bool> is_unchanged;   // By array.
  std::map<int, Counter> counters;  // The integers that grow by a constant, by array.
  std::optional<int64_t> trips;
};

}  // namespace podemu::hlo
