#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "chip/vector/function.h"
#include "ici/topology.h"

namespace podemu {

enum class CollectiveKind : uint8_t {
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  AllToAllV,
  Permute,
  RemoteDma,
  Signal,
};

std::string_view name(CollectiveKind kind);

// Whether there is a choice of algorithms for it. The other kinds send straight to the target.
constexpr bool runs_on_grid(CollectiveKind kind) { return kind <= CollectiveKind::ReduceScatter; }
// Whether a user's program starts and awaits it by itself, through a semaphore.
constexpr bool is_explicit(CollectiveKind kind) { return kind >= CollectiveKind::RemoteDma; }

enum class Algorithm : uint8_t { Auto, Ring, Direct, LowLatency, SingleRing, OneWayRing };

std::string_view name(Algorithm algorithm);
Algorithm parse_algorithm(std::string_view text);  // Throws BadInput.

// Groups that hold every chip once. A chip's place in its group is its rank, which says which block
// of the data is its own. For a permute, a DMA or a signal: pairs of a source and a target.
using Groups = std::vector<std::vector<ChipId>>;

// All chips in one group, in the order of their ids.
Groups whole_slice(int chips);

// What one chip has for another in an all-to-all-v.
struct Shipment {
  ChipId from;
  ChipId to;
  int64_t count = 0;

  auto operator<=>(const Shipment&) const = default;
  void serialize(auto& archive) { archive(from, to, count); }
};

struct Collective {
  CollectiveKind kind = CollectiveKind::AllReduce;
  Function reducer = Function::Add;
  DType type = DType::F32;
  int64_t elements = 0;  // In the larger of one chip's input and output.
  Algorithm algorithm = Algorithm::Ring;
  // The elements of each rank's block, in an all-gather or reduce-scatter where they differ.
  std::vector<int64_t> blocks;
  std::vector<Shipment> shipments;  // Ascending, in elements.

  auto operator<=>(const Collective&) const = default;
};

}  // namespace podemu
