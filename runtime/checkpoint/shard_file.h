#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "chip/shape.h"

// A safetensors file whose tensors are blocks of larger arrays. Each is called after its array and
// the place of its first element: "embedding[128,0]".

namespace podemu {

struct Block {
  std::string array;
  Dims origin;
  Shape shape;
  const std::byte* data = nullptr;
};

struct FileSum {
  std::string name;
  int64_t bytes = 0;
  std::string checksum;  // XXH3 of 128 bits, as `xxhsum -H2` prints it.

  bool operator==(const FileSum&) const = default;
  void serialize(auto& archive) { archive(name, bytes, checksum); }
};

// These throw std::system_error.
FileSum write_blocks(const std::filesystem::path& file, const std::vector<Block>& blocks);
FileSum sum_of(const std::filesystem::path& file);

// The blocks in some files, mapped into memory. Throws std::exception if one is malformed.
class BlockReader {
 public:
  BlockReader(const std::filesystem::path& folder, const std::vector<FileSum>& files);

  // Gathers any box of an array, from whichever blocks it overlaps. Any thread may call it.
  void read(const std::string& array, const Dims& origin, const Shape& shape,
            std::byte* into) const;

 private:
  std::vector<std::shared_ptr<const std::string_view>> mappings_;
  std::map<std::string, std::vector<Block>> blocks_;
};

}  // namespace podemu
