#include "runtime/checkpoint/shard_file.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors are little-endian");

// In the order of DType.
constexpr std::array<std::string_view, 14> kTypeNames{
    "BOOL", "I8", "I16", "I32", "U8", "U16", "U32", "BF16", "F32", "I64", "", "U64", "F16", "F64"};

Block read_tensor(const std::string& key, const Json& entry, std::string_view data) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(kTypeNames, type_name);
  if (type == kTypeNames.end() || type->empty())
    throw JobFailure("the tensor '{}' has the type '{}', which podemu has not", excerpt(key),
                     excerpt(type_name));
  Block block{
      key, {}, {static_cast<DType>(type - kTypeNames.begin()), entry.at("shape").get<Dims>()}};
  require_sane(block.shape);
  const auto first = entry.at("data_offsets").at(0).get<size_t>();
  if (first > data.size() || std::cmp_less(data.size() - first, block.shape.bytes().count))
    throw JobFailure("the tensor '{}' does not fit its shape", excerpt(key));
  block.data = reinterpret_cast<const std::byte*>(data.data() + first);
  return block;
}

// Copies what two boxes of one array have in common, and returns how many elements that is.
int64_t copy_overlap(const Block& from, const Dims& origin, const Shape& shape, std::byte* into) {
  const int64_t rank = shape.rank();
  Dims start(rank);
  Dims count(rank);
  for (int64_t d = 0; d < rank; ++d) {
    start[d] = std::max(origin[d], from.origin[d]);
    count[d] = std::min(origin[d] + shape.dims[d], from.origin[d] + from.shape.dims[d]) - start[d];
    if (count[d] <= 0) return 0;
  }
  // Inner dimensions that both have whole make one run of bytes.
  int64_t outer = rank;
  int64_t run = width(shape.type);
  while (outer > 0) {
    run *= count[--outer];
    if (count[outer] != shape.dims[outer] || count[outer] != from.shape.dims[outer]) break;
  }
  for (Dims at = start;;) {
    int64_t source = 0;
    int64_t target = 0;
    for (int64_t d = 0; d < rank; ++d) {
      source = source * from.shape.dims[d] + at[d] - from.origin[d];
      target = target * shape.dims[d] + at[d] - origin[d];
    }
    std::memcpy(into + target * width(shape.type), from.data + source * width(shape.type), run);
    int64_t d = outer - 1;
    for (; d >= 0 && ++at[d] == start[d] + count[d]; --d) at[d] = start[d];
    if (d < 0) return product(count);
  }
}

}  // namespace

BlockWriter::BlockWriter(const fs::path& file, const std::vector<Block>& blocks)
    : output_(file), sum_{file.filename()} {
  Json header = Json::object();
  int64_t offset = 0;
  for (const Block& block : blocks) {
    const int64_t size = block.shape.bytes().count;
    header[block.array + Json(block.origin).dump()] = {
        {"dtype", kTypeNames[static_cast<size_t>(block.shape.type)]},
        {"shape", block.shape.dims},
        {"data_offsets", {offset, offset + size}}};
    sizes_.push_back(size);
    offset += size;
  }
  std::string text = header.dump();
  const int64_t length = round_up(std::ssize(text), sizeof(int64_t));
  text.resize(length, ' ');
  write({reinterpret_cast<const char*>(&length), sizeof length});
  write(text);
}

void BlockWriter::write(std::string_view bytes) {
  output_.append(bytes);
  checksum_.add(bytes);
  sum_.bytes += std::ssize(bytes);
}

void BlockWriter::append(const std::byte* data) {
  write({reinterpret_cast<const char*>(data), sizes_.at(written_++)});
}

FileSum BlockWriter::finish() {
  check(written_ == sizes_.size(), "every block has its data");
  output_.sync();
  sum_.checksum = checksum_.text();
  return sum_;
}

FileSum write_blocks(const fs::path& file, const std::vector<Block>& blocks) {
  BlockWriter writer(file, blocks);
  for (const Block& block : blocks) writer.append(block.data);
  return writer.finish();
}

FileSum sum_of(const fs::path& file) {
  const auto bytes = map_file(file);
  return {file.filename(), std::ssize(*bytes), checksum_of({*bytes})};
}

std::vector<Block> read_safetensors(std::string_view bytes) {
  constexpr uint64_t kLongestHeader = 100'000'000;  // As the format has it.
  constexpr int kDeepest = 8;
  uint64_t length = UINT64_MAX;
  if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
  if (length > kLongestHeader || length + sizeof length > bytes.size())
    throw JobFailure("it has no whole header");
  bytes.remove_prefix(sizeof length);
  const Json header =
      Json::parse(bytes.substr(0, length), [](int depth, Json::parse_event_t, Json&) {
        if (depth > kDeepest) throw JobFailure("its header is nested too deep");
        return true;
      });
  std::vector<Block> tensors;
  for (const auto& [key, entry] : header.items()) {
    if (key != "__metadata__") tensors.push_back(read_tensor(key, entry, bytes.substr(length)));
  }
  return tensors;
}

BlockReader::BlockReader(const fs::path& folder, const std::vector<FileSum>& files) {
  for (const FileSum& file : files) {
    for (Block& block : read_safetensors(*mappings_.emplace_back(map_file(folder / file.name)))) {
      const size_t bracket = block.array.rfind('[');
      if (bracket != std::string::npos)
        block.origin = Json::parse(block.array.substr(bracket)).get<Dims>();
      if (bracket == std::string::npos || block.origin.size() != block.shape.dims.size())
        throw JobFailure("the tensor '{}' is no block of an array", block.array);
      block.array.resize(bracket);
      blocks_[block.array].push_back(std::move(block));
    }
  }
}

std::span<const Block> BlockReader::blocks_of(const std::string& array) const {
  const auto found = blocks_.find(array);
  return found == blocks_.end() ? std::span<const Block>() : found->second;
}

void BlockReader::read(const std::string& array, const Dims& origin, const Shape& shape,
                       std::byte* into) const {
  int64_t elements = 0;
  for (const Block& block : blocks_of(array)) {
    if (block.shape.type == shape.type && block.shape.rank() == shape.rank())
      elements += copy_overlap(block, origin, shape, into);
  }
  if (elements != shape.elements())
    throw JobFailure("it does not hold {} of '{}' exactly once", to_string(shape), array);
}

}  // namespace podemu
