#include "ici/collectives/collective.h"

#include "base/choices.h"

namespace podemu {
namespace {

constexpr Choices<Algorithm, 6> kAlgorithms{
    "an algorithm", {"auto", "ring", "direct", "low-latency", "single-ring", "one-way-ring"}};

}  // namespace

std::string_view name(CollectiveKind kind) {
  constexpr std::array<std::string_view, 8> kNames{"all-reduce", "all-gather",   "reduce-scatter",
                                                   "all-to-all", "all-to-all-v", "permute",
                                                   "remote DMA", "signal"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name(Algorithm algorithm) { return kAlgorithms.name(algorithm); }

Algorithm parse_algorithm(std::string_view text) { return kAlgorithms.parse(text); }

Groups whole_slice(int chips) {
  Groups groups(1);
  for (ChipId chip; chip.value < chips; ++chip.value) groups[0].push_back(chip);
  return groups;
}

}  // namespace podemu
