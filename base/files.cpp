#include "base/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "base/errors.h"

namespace podemu {
namespace {

int64_t checked(int64_t result, const std::filesystem::path& path) {
  if (result >= 0) return result;
  const int error = errno;
  throw std::system_error(error, std::generic_category(), path.string());
}

}  // namespace

Descriptor::Descriptor(const std::filesystem::path& path, int flags)
    : number_(checked(open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE), path)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::optional<Descriptor> try_lock(const std::filesystem::path& file) {
  Descriptor lock(file, O_RDWR | O_CREAT);
  const int result = flock(lock.number(), LOCK_EX | LOCK_NB);
  if (result != 0 && errno == EWOULDBLOCK) return std::nullopt;
  checked(result, file);
  return lock;
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), output_(path_, O_WRONLY | O_CREAT | O_TRUNC) {}

void OutputFile::append(std::string_view bytes) const {
  while (!bytes.empty())
    bytes.remove_prefix(checked(write(output_.number(), bytes.data(), bytes.size()), path_));
}

void OutputFile::sync() const {
  // A pipe or a terminal has no disk.
  if (const int result = fsync(output_.number()); errno != EINVAL) checked(result, path_);
}

void write_durably(const std::filesystem::path& file, const std::vector<std::string_view>& pieces) {
  const OutputFile output(file);
  for (const std::string_view piece : pieces) output.append(piece);
  output.sync();
}

void sync_folder(const std::filesystem::path& folder) {
  checked(fsync(Descriptor(folder, O_RDONLY | O_DIRECTORY).number()), folder);
}

std::shared_ptr<const std::string_view> map_file(const std::filesystem::path& file) {
  const Descriptor input(file, O_RDONLY);
  const size_t size = std::filesystem::file_size(file);
  if (size == 0) return std::make_shared<std::string_view>();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, input.number(), 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {new std::string_view(static_cast<const char*>(start), size),
          [start, size](const std::string_view* view) {
            munmap(start, size);
            delete view;
          }};
}

std::string read_file(const std::filesystem::path& file, Bytes most) try {
  const Descriptor input(file, O_RDONLY);
  std::string bytes;
  if (struct stat facts{}; fstat(input.number(), &facts) == 0)
    bytes.reserve(std::min<int64_t>(facts.st_size, most.count));
  std::array<char, 1 << 16> chunk;
  while (const int64_t count = checked(read(input.number(), chunk.data(), chunk.size()), file)) {
    bytes.append(chunk.data(), count);
    if (std::ssize(bytes) > most.count)
      throw BadInput("{} is longer than {}; is it the right file?", file.string(), to_string(most));
  }
  return bytes;
} catch (const std::system_error& error) {
  throw BadInput("cannot read {}", error.what());
}

std::string read_text_file(const std::filesystem::path& file, Bytes most) {
  std::string text = read_file(file, most);
  if (text.find('\0') != std::string::npos)
    throw BadInput("{} is not UTF-8 text; unpack it, or save it as plain text in UTF-8",
                   file.string());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

}  // namespace podemu
