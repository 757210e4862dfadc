#include "runtime/workloads/dlrm/click_file.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/text.h"
#include "ici/files/csv_lines.h"
#include "runtime/workloads/dlrm/click_columns.h"

namespace podemu {
namespace {

using Cells = CsvLines::Cells;

constexpr int64_t kLinesLookedAt = 100;

// How the first lines are cut. A title has fewer cells than they, or only one that is filled.
struct Cut {
  char separator = '\t';
  size_t cells = 0;
};

Cut usual_cut(const CsvLines& lines) {
  Cut best;
  size_t most = 0;
  for (const char separator : {'\t', ',', ';', '|'}) {
    std::vector<size_t> counts;
    lines.for_each([&](const CsvLines::Line& line) {
      const Cells cells = cells_of(line.text, separator);
      if (!is_remark(cells)) counts.push_back(cells.size());
      return std::ssize(counts) < kLinesLookedAt;
    });
    size_t separators = 0;
    for (const size_t count : counts) separators += count - 1;
    if (separators <= most) continue;
    most = separators;
    std::ranges::sort(counts);
    best = {separator, counts[counts.size() / 2]};
  }
  return best;
}

bool is_filled(const std::string& cell) { return !cell.empty(); }
bool is_number(const std::string& cell) { return parse_number(cell).has_value(); }

bool is_title(const Cells& cells, const Cut& cut) {
  return is_filled(cells[0]) && !is_number(cells[0]) &&
         (2 * cells.size() <= cut.cells || std::ranges::count_if(cells, is_filled) == 1);
}

// pandas numbers the columns that have no names.
bool is_header(const Cells& cells) {
  size_t numbered = 0;
  while (numbered < cells.size() && cells[numbered] == std::to_string(numbered)) ++numbered;
  constexpr size_t kNoCoincidence = 8;
  return std::ranges::none_of(cells, is_number)
             ? std::ranges::count_if(cells, is_filled) > 1
             : numbered == std::max(cells.size(), kNoCoincidence);
}

float logarithm_in(const std::string& cell, size_t column) {
  const std::optional<double> number = cell.empty() ? 0 : parse_number(cell);
  if (!number) {
    throw BadInput(
        "column {} has '{}', and a dense feature is a number such as 3 or 0.5, or empty; correct "
        "it, "
        "or give the right --dense-features",
        column + 1, excerpt(cell));
  }
  // The sum turns -0 into 0.
  return static_cast<float>(std::copysign(std::log1p(std::abs(*number)), *number)) + 0.0F;
}

uint64_t category_in(const std::string& cell) {
  if (cell.empty()) return ClickFile::kNoCategory;
  const std::string text = lowercase(cell);
  return std::max<uint64_t>(XXH3_64bits(text.data(), text.size()), 1);
}

void add_sample(const Cells& cells, const ClickColumns& columns, ClickFile& file) {
  if (cells.size() < columns.cells ||
      std::ranges::any_of(std::span(cells).subspan(columns.cells), is_filled)) {
    throw BadInput("it has {}, and needs {}; an empty field keeps its separator",
                   counted(std::ssize(cells), "field"), columns.cells);
  }
  const std::optional<double> label = parse_number(cells[columns.label]);
  if (label != 0 && label != 1)
    throw BadInput("its label is '{}'; use 0 or 1", excerpt(cells[columns.label]));
  file.labels.push_back(label == 1 ? 1 : 0);
  for (const size_t column : columns.dense)
    file.dense.push_back(logarithm_in(cells[column], column));
  for (const size_t column : columns.categories)
    file.categories.push_back(category_in(cells[column]));
}

std::string_view bytes_of(const auto& values) {
  return {reinterpret_cast<const char*>(values.data()), std::span(values).size_bytes()};
}

}  // namespace

ClickFile ClickFile::read(const std::filesystem::path& path, int64_t dense_features,
                          int64_t tables) {
  const CsvLines lines(path);
  const Cut cut = usual_cut(lines);
  ClickFile file;
  Cells header;
  std::optional<ClickColumns> columns;
  lines.for_each([&](const CsvLines::Line& line) {
    const Cells cells = cells_of(line.text, cut.separator);
    if (is_remark(cells) || cells == header) return true;
    if (!columns) {
      if (is_title(cells, cut)) return true;
      if (is_header(cells)) {
        header = cells;
        return true;
      }
      columns = ClickColumns::find(header, cut.cells, dense_features, tables);
    }
    add_sample(cells, *columns, file);
    return true;
  });
  if (!columns) {
    throw BadInput(
        "{} has no samples; each is a line with a label, dense features and categories, between "
        "tabs, commas or semicolons",
        path.string());
  }
  file.dense_features = std::ssize(columns->dense);
  file.tables = std::ssize(columns->categories);
  file.checksum =
      checksum_of({bytes_of(file.labels), bytes_of(file.dense), bytes_of(file.categories)});
  return file;
}

}  // namespace podemu
