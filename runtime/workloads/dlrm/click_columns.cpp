#include "runtime/workloads/dlrm/click_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"

namespace podemu {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kCriteoDense = 13;
constexpr int64_t kCriteoTables = 26;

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

// The columns whose names we know, in the order of their numbers.
struct Named {
  explicit Named(const Names& header) {
    for (size_t column = 0; column < header.size(); ++column) {
      const std::string& name = header[column];
      if (name.empty()) continue;  // pandas writes its index so.
      cells = column + 1;
      bool is_new = true;
      if (ClickColumns::is_label(name)) {
        is_new = !std::exchange(label, column);
      } else if (const auto feature =
                     number_after(name, {"i", "d", "int", "integer", "dense", "num"})) {
        is_new = dense.emplace(*feature, column).second;
      } else if (const auto table = number_after(name, {"c", "cat", "categorical", "sparse"})) {
        is_new = categories.emplace(*table, column).second;
      } else {
        others.push_back("'" + excerpt(name) + "'");
      }
      if (!is_new)
        throw BadInput("this header has a column like '{}' twice; rename one", excerpt(name));
    }
  }

  size_t cells = 0;
  std::optional<size_t> label;
  std::map<int64_t, size_t> dense;
  std::map<int64_t, size_t> categories;
  Names others;
};

std::vector<size_t> places_of(std::string_view flag, int64_t given,
                              const std::map<int64_t, size_t>& named) {
  if (given != 0 && given != std::ssize(named))
    throw BadInput("{} says {}, and this header names {}; leave out {}", flag, given, named.size(),
                   flag);
  std::vector<size_t> places;
  places.reserve(named.size());
  for (const auto& [number, column] : named) places.push_back(column);
  return places;
}

ClickColumns by_places(int64_t cells, bool ends_empty, int64_t dense_features, int64_t tables) {
  const int64_t spare = cells - 1 - kCriteoDense - kCriteoTables;
  if ((spare == 0 || (spare == 1 && ends_empty)) &&
      (dense_features == 0 || dense_features == kCriteoDense) &&
      (tables == 0 || tables == kCriteoTables)) {
    dense_features = kCriteoDense;
    tables = kCriteoTables;
  }
  if (dense_features == 0 && tables > 0) {
    if (ends_empty)
      throw BadInput(
          "each line ends with an empty field, which may or may not be a table's; give "
          "--dense-features too");
    dense_features = cells - 1 - tables;
  }
  if (tables == 0 && dense_features > 0) tables = cells - 1 - dense_features - (ends_empty ? 1 : 0);
  if (dense_features <= 0 || tables <= 0) {
    throw BadInput(
        "the lines have {}, where Criteo's have a label, 13 dense features and 26 categories. Say "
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

}  // namespace

bool ClickColumns::is_label(const std::string& name) {
  constexpr std::array<std::string_view, 6> kNames{"label",   "labels", "click",
                                                   "clicked", "target", "y"};
  return std::ranges::count(kNames, lowercase(name)) > 0;
}

ClickColumns ClickColumns::find(const Names& header, const LineForm& form, int64_t dense_features,
                                int64_t tables) {
  const Named named(header);
  const bool may_leave_out = named.others.empty() || dense_features + tables == 0;
  if (named.label && !named.dense.empty() && !named.categories.empty() && may_leave_out) {
    if (!named.others.empty())
      log("the data's columns {} are left out; call one like I1 or C1 to use it",
          fmt::join(named.others, ", "));
    return {named.cells, *named.label, places_of("--dense-features", dense_features, named.dense),
            places_of("--tables", tables, named.categories)};
  }
  ClickColumns columns = by_places(static_cast<int64_t>(header.empty() ? form.cells : named.cells),
                                   header.empty() && form.ends_empty, dense_features, tables);
  const auto is_dense = [&](const auto& entry) { return entry.second <= columns.dense.size(); };
  if (named.label.value_or(0) != 0 || !std::ranges::all_of(named.dense, is_dense) ||
      std::ranges::any_of(named.categories, is_dense)) {
    throw BadInput(
        "this header does not have the label first, then {}, and then the categories; put them so, "
        "or call all columns label, I1, I2... and C1, C2...",
        counted(std::ssize(columns.dense), "dense feature"));
  }
  return columns;
}

}  // namespace podemu
