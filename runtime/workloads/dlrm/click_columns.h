#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace podemu {

// How most lines of a file are cut.
struct LineForm {
  char separator = '\t';
  size_t cells = 0;
  bool ends_empty = false;  // All of them do, as if each had a separator at its end.
};

// Which fields of a click file's lines hold what.
struct ClickColumns {
  // By the header's names where it has known ones, and else by place. `header` may be empty, and
  // the last two are 0 if the user has not said. Throws BadInput.
  static ClickColumns find(const std::vector<std::string>& header, const LineForm& form,
                           int64_t dense_features, int64_t tables);

  static bool is_label(const std::string& name);

  size_t cells = 0;
  size_t label = 0;
  std::vector<size_t> dense;
  std::vector<size_t> categories;
};

}  // namespace podemu
