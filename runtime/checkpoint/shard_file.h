#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/checksum.h"
#include "base/files.h"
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

// For blocks whose data come one after the other. It throws std::system_error.
class BlockWriter {
 public:
  BlockWriter(const std::filesystem::path& file, const std::vector<Block>& blocks);

  // The data of the next block.
  void append(const std::byte* data);
  FileSum finish();

 private:
  void write(std::string_view bytes);

  OutputFile output_;
  FileSum sum_;
  Checksum checksum_;
  std::vector<size_t> sizes_;
  size_t written_ = 0;
};

// These throw std::system_error.
FileSum write_blocks(const std::filesystem::path& file, const std::vector<Block>& blocks);
FileSum sum_of(const std::filesystem::path& file);

// The tensors of any safetensors file, in the order of their names, with no origins. They point
// into `bytes`. Throws std::exception if it is malformed.
std::vector<Block> read_safetensors(std::string_view bytes);

// The blocks in some files, mapped into memory. Throws std::exception if one is malformed.
class BlockReader {
 public:
  BlockReader(const std::filesystem::path& folder, const std::vector<FileSum>& files);

  std::span<const Block> blocks_of(const std::string& array) const;
  // Gathers any box of an array, from whichever blocks it overlaps. Any thread may call it.
  void read(const std::string& array, const Dims& origin, const Shape& shape,
            std::byte* into) const;

 private:
  std::vector<std::shared_ptr<const std::string_view>> mappings_;
  std::map<std::string, std::vector<Block>> blocks_;
};

}  // namespace podemu
