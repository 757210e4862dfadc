#include "ici/files/csv_file.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinesAboveHeader = 100;
constexpr std::string_view kSeparators = ",;\t| ";

// Without the empty cells at the end of the line.
CsvFile::Cells filled_cells(std::string_view line, char separator) {
  CsvFile::Cells cells = cells_of(line, separator);
  if (separator == ' ') std::erase(cells, "");
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

CsvFile::Cells in_lowercase(CsvFile::Cells cells) {
  for (std::string& cell : cells) cell = lowercase(cell);
  return cells;
}

}  // namespace

CsvFile::CsvFile(fs::path path, CsvFormat format)
    : lines_(std::move(path)), format_(std::move(format)) {
  lines_.for_each([&](const Line& line) {
    require_known_version(line.text);
    return line.number <= kMostLinesAboveHeader &&
           std::ranges::none_of(kSeparators,
                                [&](char separator) { return take_as_header(line, separator); });
  });
}

void CsvFile::require_known_version(std::string_view title) const {
  const std::string lower = lowercase(title);
  const std::string mark = fmt::format("podemu {} version ", format_.kind);
  const size_t found = lower.find(mark);
  if (found == std::string::npos) return;
  const std::string_view rest = std::string_view(lower).substr(found + mark.size());
  if (parse_count(rest.substr(0, rest.find_first_not_of("0123456789"))) != CsvFormat::kVersion)
    throw BadInput("this podemu reads version {} of {} files; use a newer one", CsvFormat::kVersion,
                   format_.kind);
}

bool CsvFile::take_as_header(const Line& line, char separator) {
  // NumPy writes the header as a comment.
  const bool is_comment = line.text.starts_with('#');
  Cells cells = in_lowercase(filled_cells(line.text.substr(is_comment ? 1 : 0), separator));
  if (is_comment && cells.size() > format_.columns.size()) return false;
  std::vector<size_t> places;
  for (const std::string_view column : format_.columns) {
    places.push_back(std::ranges::find(cells, column) - cells.begin());
    if (places.size() <= format_.required && places.back() == cells.size()) return false;
  }
  for (const std::string_view column : format_.columns) {
    if (std::ranges::count(cells, column) > 1)
      throw BadInput("the column '{}' is there twice; remove one", column);
  }
  separator_ = separator;
  header_line_ = line.number;
  header_ = std::move(cells);
  places_ = std::move(places);
  return true;
}

void CsvFile::for_each_row(const Visitor& visit) const {
  if (!has_header()) {
    throw BadInput("{} has no header; a {} file starts with the line {}", lines_.path().string(),
                   format_.kind,
                   fmt::join(std::span(format_.columns).first(format_.required), ","));
  }
  Cells row(places_.size());
  lines_.for_each([&](const Line& line) {
    if (line.number <= header_line_) return true;
    Cells cells = filled_cells(line.text, separator_);
    if (is_remark(cells) || (lowercase(cells[0]) == header_[0] && in_lowercase(cells) == header_))
      return true;
    if (cells.size() > header_.size()) {
      throw BadInput("it has {} cells and the header {}; put quotes round a cell that holds a '{}'",
                     cells.size(), header_.size(), separator_);
    }
    cells.resize(header_.size() + 1);
    for (size_t column = 0; column < row.size(); ++column)
      row[column] = std::move(cells[places_[column]]);
    visit(row);
    return true;
  });
}

void CsvFile::for_each_bare_row(size_t width, const Visitor& visit) const {
  std::optional<char> separator;
  lines_.for_each([&](const Line& line) {
    for (const char candidate : kSeparators) {
      if (separator) break;
      const Cells cells = filled_cells(line.text, candidate);
      if (cells.size() == width && !cells[0].empty() && std::isdigit(cells[0][0]) != 0)
        separator = candidate;
    }
    if (!separator) return line.number <= kMostLinesAboveHeader;
    const Cells cells = filled_cells(line.text, *separator);
    if (is_remark(cells)) return true;
    if (cells.size() != width) throw BadInput("it has {} cells, and needs {}", cells.size(), width);
    visit(cells);
    return true;
  });
}

std::optional<int64_t> whole_number_in(const std::string& cell) {
  const std::optional<double> number = parse_number(cell);
  if (!number) return std::nullopt;
  const size_t point = cell.find('.');
  const bool may_be_grouped = *number != 0 && point <= 3 && cell.size() == point + 4;
  if (may_be_grouped || *number != std::floor(*number) || std::abs(*number) > 0x1p53)
    throw BadInput("'{}' is not plainly a whole number; write it in digits alone", excerpt(cell));
  return static_cast<int64_t>(*number);
}

ChipId chip_in(const std::string& cell, const Topology& topology) {
  const std::optional<int64_t> id = whole_number_in(cell);
  return topology.parse_chip(id ? std::to_string(*id) : cell);
}

CsvWriter::CsvWriter(fs::path path, const CsvFormat& format, std::string_view slice)
    : path_(std::move(path)) {
  // A link or a device, such as /dev/stdout, is written through and not replaced.
  std::error_code unreadable;
  const fs::file_status status = fs::symlink_status(path_, unreadable);
  if (!fs::exists(status) || fs::is_regular_file(status))
    draft_ = fmt::format("{}.{}", path_.string(), getpid());
  stream_.open(draft_.empty() ? path_ : draft_);
  if (!stream_) throw BadInput("cannot write {}: {}", path_.string(), std::strerror(errno));
  row(fmt::format("# podemu {} version {} for slice {}", format.kind, CsvFormat::kVersion, slice));
  row(fmt::format("{}", fmt::join(format.columns, ",")));
}

CsvWriter::~CsvWriter() {
  std::error_code gone;
  if (!draft_.empty()) fs::remove(draft_, gone);
}

void CsvWriter::finish() {
  stream_.close();
  if (!stream_) throw BadInput("cannot write {}: {}", path_.string(), std::strerror(errno));
  if (!draft_.empty()) fs::rename(draft_, path_);
}

}  // namespace podemu
