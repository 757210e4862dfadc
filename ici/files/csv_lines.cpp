#include "ici/files/csv_lines.h"

#include <csv.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kLargestFile = kGiB * 2;
constexpr Bytes kLongestLine = kMiB;

std::string contents_of(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error)
    throw BadInput("cannot read {}: {}; name a plain file", path.string(), error.message());
  if (size > static_cast<uintmax_t>(kLargestFile.count))
    throw BadInput("{} is larger than {}; list fewer rows", path.string(), to_string(kLargestFile));
  return read_text_file(path, kLargestFile);
}

}  // namespace

CsvLines::CsvLines(fs::path path) : path_(std::move(path)), text_(contents_of(path_)) {}

void CsvLines::for_each(const std::function<bool(const Line&)>& visit) const {
  Line line;
  try {
    for (std::string_view rest = text_; !rest.empty();) {
      const auto* end =
          std::ranges::find_if(rest, [](char letter) { return letter == '\n' || letter == '\r'; });
      line = {{rest.begin(), end}, line.number + 1};
      if (std::ssize(line.text) > kLongestLine.count)
        throw BadInput("a line is at most {} long", to_string(kLongestLine));
      // Files that were joined may each have brought a byte-order mark.
      const size_t mark = line.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
      if (!visit({line.text.substr(mark), line.number})) return;
      rest.remove_prefix(line.text.size());
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest.size()));
    }
  } catch (const BadInput& error) {
    throw BadInput("{}, line {}: {}", path_.string(), line.number, error.what());
  }
}

CsvLines::Cells cells_of(std::string_view line, char separator) {
  CsvLines::Cells cells;
  cells.reserve(std::ranges::count(line, separator) + 1);
  const auto add = [](void* text, size_t size, void* list) {
    static_cast<CsvLines::Cells*>(list)->emplace_back(trim({static_cast<char*>(text), size}));
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  csv_parse(&parser, line.data(), line.size(), add, nullptr, &cells);
  csv_fini(&parser, add, nullptr, &cells);
  csv_free(&parser);
  return cells;
}

// A spreadsheet's error is no comment, or its row would be lost without a word.
bool is_remark(const CsvLines::Cells& cells) {
  constexpr std::array<std::string_view, 8> kErrors{"#REF!",  "#N/A",  "#VALUE!", "#DIV/0!",
                                                    "#NAME?", "#NUM!", "#NULL!",  "#SPILL!"};
  return std::ranges::all_of(cells, &std::string::empty) ||
         (cells[0].starts_with('#') && std::ranges::count(kErrors, cells[0]) == 0);
}

}  // namespace podemu
