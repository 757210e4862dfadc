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

bool is_filled(const std::string& cell) { return !cell.empty(); }
bool is_number(const std::string& cell) { return parse_number(cell).has_value(); }
bool is_click(const std::string& cell) {
  return parse_number(cell) == 0 || parse_number(cell) == 1;
}

// The separator is the one under which most of the first lines could be samples.
LineForm usual_form(const CsvLines& lines) {
  constexpr size_t kLinesLookedAt = 100;
  constexpr size_t kFewestCells = 3;
  LineForm best;
  std::pair<size_t, size_t> best_score;
  for (const char separator : {'\t', ',', ';', '|'}) {
    std::vector<size_t> counts;
    size_t with_labels = 0;
    size_t seen = 0;
    lines.for_each([&](const CsvLines::Line& line) {
      const Cells cells = cells_of(line.text, separator);
      if (is_remark(cells)) return true;
      if (cells.size() >= kFewestCells) {
        counts.push_back(cells.size());
        with_labels += std::ranges::any_of(cells, is_click) ? 1 : 0;
      }
      return ++seen < kLinesLookedAt;
    });
    if (std::pair(with_labels, counts.size()) <= best_score) continue;
    best_score = {with_labels, counts.size()};
    std::ranges::sort(counts);
    best = {separator, counts[counts.size() / 2]};
  }
  lines.for_each([&](const CsvLines::Line& line) {
    const Cells cells = cells_of(line.text, best.separator);
    best.ends_empty = is_remark(cells) || cells.size() != best.cells || cells.back().empty();
    return best.ends_empty;
  });
  return best;
}

// A spreadsheet pads it with separators.
bool is_title(const Cells& cells, const LineForm& form) {
  return is_filled(cells[0]) && !is_number(cells[0]) &&
         (2 * cells.size() <= form.cells || std::ranges::count_if(cells, is_filled) == 1);
}

bool names_label(const Cells& cells) {
  return std::ranges::any_of(cells, ClickColumns::is_label) &&
         std::ranges::none_of(cells, is_number);
}

// Without a label's name it must have no gaps, as a sample with a bad label and no numbers would.
// pandas numbers the columns that have no names.
bool is_header(const Cells& cells) {
  constexpr size_t kNoCoincidence = 8;
  size_t numbered = 0;
  while (numbered < cells.size() && cells[numbered] == std::to_string(numbered)) ++numbered;
  const auto gap = std::ranges::find_if_not(cells, is_filled);
  return names_label(cells) || numbered == std::max(cells.size(), kNoCoincidence) ||
         (std::ranges::none_of(cells, is_number) && std::none_of(gap, cells.end(), is_filled));
}

// NumPy writes it as a comment.
std::optional<Cells> header_in(Cells cells, const LineForm& form) {
  if (!is_remark(cells)) return is_header(cells) ? std::optional(cells) : std::nullopt;
  if (cells.size() != form.cells || cells.empty() || cells[0].empty()) return std::nullopt;
  cells[0] = std::string(trim(std::string_view(cells[0]).substr(1)));
  return names_label(cells) ? std::optional(cells) : std::nullopt;
}

// A category may start with #.
bool is_sample(const Cells& cells, const ClickColumns& columns) {
  return !is_remark(cells) || (cells.size() >= columns.cells && is_click(cells[columns.label]));
}

float logarithm_in(const std::string& cell, size_t column) {
  const std::optional<double> number = cell.empty() ? 0 : parse_number(cell);
  if (!number) {
    throw BadInput(
        "column {} has '{}', and a dense feature is a number such as 3 or 0.5, or empty if it is "
        "missing; correct it, or give the right --dense-features",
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

// Whether 4.056 is a fraction, or a spreadsheet's way to write 4056. The file's other numbers tell.
class PointWatch {
 public:
  void see(const std::string& cell, int64_t line) {
    const std::string_view digits = std::string_view(cell).substr(cell.starts_with('-') ? 1 : 0);
    const size_t point = digits.find('.');
    if (point == std::string_view::npos) {
      has_counts_ = has_counts_ || (!digits.empty() && digits != "0");
      is_plain_ = is_plain_ || digits.size() > 3;
    } else if (point == 0 || point > 3 || digits.size() != point + 4 || digits[0] == '0') {
      is_plain_ = true;
    } else if (first_.empty()) {
      first_ = fmt::format("line {}: '{}'", line, cell);
    }
  }

  void require_plain(const std::filesystem::path& path) const {
    if (is_plain_ || !has_counts_ || first_.empty()) return;
    throw BadInput(
        "{}, {} may have a thousands separator; save the file without those, or write a fraction "
        "with one more digit",
        path.string(), first_);
  }

 private:
  bool is_plain_ = false;
  bool has_counts_ = false;
  std::string first_;
};

void add_sample(const Cells& cells, const ClickColumns& columns, ClickFile& file) {
  if (cells.size() < columns.cells ||
      std::ranges::any_of(std::span(cells).subspan(columns.cells), is_filled)) {
    throw BadInput("it has {}, and needs {}; an empty field keeps its separator",
                   counted(std::ssize(cells), "field"), columns.cells);
  }
  if (!is_click(cells[columns.label]))
    throw BadInput("its label is '{}'; use 0 or 1", excerpt(cells[columns.label]));
  file.labels.push_back(parse_number(cells[columns.label]) == 1 ? 1 : 0);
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
  const LineForm form = usual_form(lines);
  ClickFile file;
  Cells header;
  PointWatch points;
  std::optional<ClickColumns> columns;
  lines.for_each([&](const CsvLines::Line& line) {
    const Cells cells = cells_of(line.text, form.separator);
    if (!columns) {
      if (!is_remark(cells) && is_title(cells, form)) return true;
      const std::optional<Cells> names = header_in(cells, form);
      if (!names && is_remark(cells)) return true;
      columns = ClickColumns::find(names.value_or(Cells()), form, dense_features, tables);
      if (names) header = cells;
    }
    if (cells == header || !is_sample(cells, *columns)) return true;
    add_sample(cells, *columns, file);
    for (const size_t column : columns->dense) points.see(cells[column], line.number);
    return true;
  });
  if (!columns || file.labels.empty()) {
    throw BadInput(
        "{} has no samples; each is a line with a label, dense features and categories, between "
        "tabs, commas or semicolons",
        path.string());
  }
  points.require_plain(path);
  file.dense_features = std::ssize(columns->dense);
  file.tables = std::ssize(columns->categories);
  file.checksum =
      checksum_of({bytes_of(file.labels), bytes_of(file.dense), bytes_of(file.categories)});
  return file;
}

}  // namespace podemu
