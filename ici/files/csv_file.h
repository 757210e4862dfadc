#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ici/files/csv_lines.h"
#include "ici/topology.h"

namespace podemu {

struct CsvFormat {
  static constexpr int kVersion = 1;

  std::string_view kind;  // As the title line names it.
  std::vector<std::string_view> columns;
  size_t required = 0;  // How many of them, from the first.
};

// A table as people save it: columns in any order and letter case, any usual separator and line
// end, lines above the header, empty rows, and comments that start with #. All of this throws
// BadInput, and a BadInput from a visitor comes out with the file and line in front.
class CsvFile {
 public:
  using Cells = CsvLines::Cells;
  using Visitor = std::function<void(const Cells&)>;

  CsvFile(std::filesystem::path path, CsvFormat format);

  bool has_header() const { return !places_.empty(); }
  // Gives each row's cells in the order of the format's columns.
  void for_each_row(const Visitor& visit) const;
  // For a file without a header: gives the rows from the first that has `width` cells.
  void for_each_bare_row(size_t width, const Visitor& visit) const;

 private:
  using Line = CsvLines::Line;

  void require_known_version(std::string_view title) const;
  bool take_as_header(const Line& line, char separator);

  CsvLines lines_;
  CsvFormat format_;
  char separator_ = ',';
  int64_t header_line_ = 0;
  Cells header_;
  std::vector<size_t> places_;  // By column of the format. Past the header's end if it is absent.
};

// Nothing if the cell is no number. Programs write 1024 as 1024.0 or 1.024e+03, and some people as
// 1.024, which throws BadInput like any other fraction.
std::optional<int64_t> whole_number_in(const std::string& cell);
// By id or as X,Y,Z. Throws BadInput.
ChipId chip_in(const std::string& cell, const Topology& topology);

// Writes the title and header at once. The file takes its name only in finish(), so a failure
// leaves what was there. Throws BadInput.
class CsvWriter {
 public:
  CsvWriter(std::filesystem::path path, const CsvFormat& format, std::string_view slice);
  ~CsvWriter();

  // Of numbers and words that need no quotes.
  void row(std::string_view cells) { stream_ << cells << '\n'; }
  void finish();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::ofstream stream_;
};

}  // namespace podemu
