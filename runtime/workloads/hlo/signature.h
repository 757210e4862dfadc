#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/checkpoint/sharding.h"
#include "runtime/hlo/module.h"

namespace podemu {

// The arrays that a module takes and gives, as its caller sees them.
struct Signature {
  struct Array {
    Shape shard;
    std::optional<Sharding> sharding;  // If the module says.
    std::string label;

    // As if the chips were replicas, if it does not.
    StateArray placed() const { return {0, shard, sharding.value_or(Sharding())}; }
  };

  explicit Signature(const hlo::Module& module);  // Throws BadInput.

  std::vector<Array> parameters;
  std::vector<Array> results;
  std::map<int, int> updates;  // The parameter that a result takes over, by result.
  // Whether those are the next call's arguments: the results hold the donated arrays, in their
  // order.
  enum class Pairing : uint8_t { Sure, FirstOfSeveral, Doubtful };
  Pairing pairing = Pairing::Sure;
};

}  // namespace podemu
