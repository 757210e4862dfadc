#include "ici/collectives/collective.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr std::array<std::string_view, 6> kAlgorithms{"auto",        "ring",        "direct",
                                                      "low-latency", "single-ring", "one-way-ring"};

}  // namespace

std::string_view name(CollectiveKind kind) {
  constexpr std::array<std::string_view, 8> kNames{"all-reduce", "all-gather",   "reduce-scatter",
                                                   "all-to-all", "all-to-all-v", "permute",
                                                   "remote DMA", "signal"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name(Algorithm algorithm) { return kAlgorithms[static_cast<size_t>(algorithm)]; }

Algorithm parse_algorithm(std::string_view text) {
  const auto* found = std::ranges::find(kAlgorithms, lowercase(text));
  if (found == kAlgorithms.end())
    throw BadInput("'{}' is not an algorithm; use one of {}", text, fmt::join(kAlgorithms, ", "));
  return static_cast<Algorithm>(found - kAlgorithms.begin());
}

}  // namespace podemu
