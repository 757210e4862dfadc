#include "runtime/workloads/dlrm/click_columns.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kCriteoDense = 13;
constexpr int64_t kCriteoTables = 26;

bool is_label(const std::string& name) {
  constexpr std::array<std::string_view, 6> kNames{"label",   "labels", "click",
                                                   "clicked", "target", "y"};
  return std::ranges::count(kNames, lowercase(name)) > 0;
}

// The number in a name such as I3, int_3 or integer_feature_3.
std::optional<int64_t> number_after(const std::string& name,
                                    std::initializer_list<std::string_view> stems) {
  const std::string lower = lowercase(name);
  const size_t digits = lower.find_last_not_of("0123456789") + 1;
  const std::string_view first_word =
      std::string_view(lower).substr(0, std::min(digits, lower.find_first_of("_- ")));
  if (std::ranges::count(stems, first_word) == 0) return std::nullopt;
  return parse_count(std::string_view(lower).substr(digits));
}

// A column without a name is left out: pandas writes its index so.
std::optional<ClickColumns> by_names(const Names& header) {
  std::map<int64_t, size_t> dense;
  std::map<int64_t, size_t> categories;
  std::optional<size_t> label;
  ClickColumns columns;
  for (size_t column = 0; column < header.size(); ++column) {
    const std::string& name = header[column];
    if (name.empty()) continue;
    columns.cells = column + 1;
    bool is_new = true;
    if (is_label(name)) {
      is_new = !std::exchange(label, column);
    } else if (const auto feature =
                   number_after(name, {"i", "d", "int", "integer", "dense", "num"})) {
      is_new = dense.emplace(*feature, column).second;
    } else if (const auto table = number_after(name, {"c", "cat", "categorical", "sparse"})) {
      is_new = categories.emplace(*table, column).second;
    } else {
      return std::nullopt;
    }
    if (!is_new) throw BadInput("the header above it has '{}' twice; remove one", excerpt(name));
  }
  if (!label || dense.empty() || categories.empty()) return std::nullopt;
  columns.label = *label;
  for (const auto& [number, column] : dense) columns.dense.push_back(column);
  for (const auto& [number, column] : categories) columns.categories.push_back(column);
  return columns;
}

ClickColumns by_places(int64_t cells, int64_t dense_features, int64_t tables) {
  // One more may be the empty field after a separator at the end.
  const int64_t spare = cells - 1 - kCriteoDense - kCriteoTables;
  if ((spare == 0 || spare == 1) && (dense_features == 0 || dense_features == kCriteoDense) &&
      (tables == 0 ? spare == 0 || dense_features == 0 : tables == kCriteoTables)) {
    dense_features = kCriteoDense;
    tables = kCriteoTables;
  }
  if (dense_features == 0 && tables > 0) dense_features = cells - 1 - tables;
  if (tables == 0 && dense_features > 0) tables = cells - 1 - dense_features;
  if (dense_features <= 0 || tables <= 0) {
    throw BadInput(
        "its lines have {}, where Criteo's have a label, 13 dense features and 26 categories. Say "
        "how many yours have, at least one each, with --dense-features or --tables, or with a "
        "header "
        "such as label,I1,I2,C1",
        counted(cells, "field"));
  }
  ClickColumns columns{static_cast<size_t>(1 + dense_features + tables), 0,
                       std::vector<size_t>(dense_features), std::vector<size_t>(tables)};
  std::iota(columns.dense.begin(), columns.dense.end(), 1);
  std::iota(columns.categories.begin(), columns.categories.end(), 1 + dense_features);
  return columns;
}

void require_agrees(std::string_view flag, int64_t given, size_t named) {
  if (given == 0 || given == static_cast<int64_t>(named)) return;
  throw BadInput("{} says {}, and the header above it names {}; leave out {}", flag, given, named,
                 flag);
}

}  // namespace

ClickColumns ClickColumns::find(const Names& header, size_t usual_cells, int64_t dense_features,
                                int64_t tables) {
  if (const std::optional<ClickColumns> named = by_names(header)) {
    require_agrees("--dense-features", dense_features, named->dense.size());
    require_agrees("--tables", tables, named->categories.size());
    return *named;
  }
  const auto label = std::ranges::find_if(header, is_label);
  if (label != header.end() && label != header.begin()) {
    throw BadInput(
        "the header above it has the label in column {}; put that first, or call the other columns "
        "I1, I2... and C1, C2...",
        label - header.begin() + 1);
  }
  size_t cells = header.empty() ? usual_cells : header.size();
  while (!header.empty() && header[cells - 1].empty()) --cells;
  return by_places(static_cast<int64_t>(cells), dense_features, tables);
}

}  // namespace podemu
