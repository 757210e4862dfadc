#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace podemu {

// A text file of one record a line, with any usual line end. All of this throws BadInput, and a
// BadInput from a visitor comes out with the file and line in front.
class CsvLines {
 public:
  using Cells = std::vector<std::string>;

  struct Line {
    std::string_view text;
    int64_t number = 0;
  };

  explicit CsvLines(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  // From the start, for as long as `visit` returns true.
  void for_each(const std::function<bool(const Line&)>& visit) const;

 private:
  std::filesystem::path path_;
  std::string text_;
};

// Trimmed, and without their quotes.
CsvLines::Cells cells_of(std::string_view line, char separator);

// Whether they are all empty, or a comment that starts with #.
bool is_remark(const CsvLines::Cells& cells);

}  // namespace podemu
