#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

// The words for an enum's values, in their order.
template <class Enum, size_t kCount>
struct Choices {
  std::string_view what;  // "an algorithm"
  std::array<std::string_view, kCount> words;

  std::string_view name(Enum value) const { return words[static_cast<size_t>(value)]; }

  // In any letter case. Throws BadInput.
  Enum parse(std::string_view text) const {
    const auto* found = std::ranges::find(words, lowercase(text));
    if (found == words.end())
      throw BadInput("'{}' is not {}; use one of {}", excerpt(text), what, fmt::join(words, ", "));
    return static_cast<Enum>(found - words.begin());
  }
};

}  // namespace podemu
