#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.h"

namespace podemu {

// An open file, which no child process inherits unasked.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  // Throws std::system_error.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }
  // By which this process can open it again.
  std::filesystem::path path() const { return "/proc/self/fd/" + std::to_string(number_); }

 private:
  int number_;
};

// The lock lasts until its last holder closes it or dies. None if another holds it. Throws
// std::system_error.
std::optional<Descriptor> try_lock(const std::filesystem::path& file);

// Written from its start. It throws std::system_error.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  void append(std::string_view bytes) const;
  // Returns once it is on the disk.
  void sync() const;

 private:
  std::filesystem::path path_;
  Descriptor output_;
};

// These return once it is on the disk, and throw std::system_error.
void write_durably(const std::filesystem::path& file, const std::vector<std::string_view>& pieces);
void sync_folder(const std::filesystem::path& folder);

// Its bytes, for as long as the pointer lives. Throws std::system_error.
std::shared_ptr<const std::string_view> map_file(const std::filesystem::path& file);

// Throws BadInput if it cannot be read, or is longer than `most`.
std::string read_file(const std::filesystem::path& file, Bytes most);
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// The same for UTF-8, without a byte-order mark.
std::string read_text_file(const std::filesystem::path& file, Bytes most);

}  // namespace podemu
