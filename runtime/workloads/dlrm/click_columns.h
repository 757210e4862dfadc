#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace podemu {

// Which fields of a click file's lines hold what.
struct ClickColumns {
  // By the header's names where it has known ones, and else by place. `header` may be empty, and
  // the last two are 0 if the user has not said. Throws BadInput.
  static ClickColumns find(const std::vector<std::string>& header, size_t usual_cells,
                           int64_t dense_features, int64_t tables);

  size_t cells = 0;
  size_t label = 0;
  std::vector<size_t> dense;
  std::vector<size_t> categories;
};

}  // namespace podemu
