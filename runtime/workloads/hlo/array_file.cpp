#include "runtime/workloads/hlo/array_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "chip/passing_threads.h"
#include "chip/vector/vector_kernel.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/hlo/scanner.h"

namespace podemu {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// NumPy's, without the byte order. JAX's bf16 is saved as two bytes of no type.
std::string numpy_code(DType type) {
  if (type == DType::Pred) return "b1";
  if (type == DType::BF16) return "V2";
  return fmt::format("{}{}", is_float(type) ? 'f' : (is_signed_integer(type) ? 'i' : 'u'),
                     width(type));
}

DType type_described(std::string_view description) {
  for (auto number = std::to_underlying(DType::Pred); number <= std::to_underlying(DType::F64);
       ++number) {
    const DType type{number};
    if (type != DType::Tables && !description.starts_with('>') && description.size() > 1 &&
        description.substr(1) == numpy_code(type))
      return type;
  }
  throw BadInput(
      "its type '{}' is not a little-endian bool, integer or float; convert it with astype",
      excerpt(description));
}

// The header is a Python dictionary.
FileArray read_npy(std::string_view bytes) {
  const size_t length_bytes = bytes.substr(kNpyMagic.size()).starts_with('\1') ? 2 : 4;
  const size_t start = kNpyMagic.size() + 2 + length_bytes;
  uint32_t length = 0;
  if (bytes.size() >= start) std::memcpy(&length, &bytes[start - length_bytes], length_bytes);
  if (bytes.size() < start + length) throw BadInput("it is cut short");
  hlo::Scanner in(bytes.substr(start, length));
  Shape shape;
  bool is_column_major = false;
  in.expect("{");
  for (; !in.accept("}"); in.accept(",")) {
    const std::string_view key = in.quoted();
    in.expect(":");
    if (key == "descr") {
      shape.type = type_described(in.quoted());
    } else if (key == "shape") {
      for (in.expect("("); !in.accept(")"); in.accept(",")) shape.dims.push_back(in.integer());
    } else {
      is_column_major = in.word() == "True";
    }
  }
  require_sane(shape);
  bytes.remove_prefix(start + length);
  if (std::ssize(bytes) < shape.bytes().count) throw BadInput("it is cut short");
  Dims order = dim_range(0, shape.rank());
  if (is_column_major) std::ranges::reverse(order);
  return {.type = shape.type,
          .layout = Layout::dense(pick(shape.dims, order)).picked(order),
          .data = reinterpret_cast<const std::byte*>(bytes.data())};
}

std::vector<FileArray> tensors_in(std::string_view bytes) {
  if (bytes.starts_with("PK")) throw BadInput("it is an archive; save each array with numpy.save");
  std::vector<Block> tensors = read_safetensors(bytes);
  const auto by_number = [](const Block& a, const Block& b) {
    return strverscmp(a.array.c_str(), b.array.c_str()) < 0;
  };
  if (std::ranges::all_of(
          tensors, [](const Block& tensor) { return parse_count(tensor.array).has_value(); })) {
    std::ranges::sort(tensors, {}, [](const Block& tensor) { return parse_count(tensor.array); });
  } else if (const auto early = std::ranges::is_sorted_until(tensors, by_number);
             early != tensors.end()) {
    throw BadInput(
        "'{}' comes before '{}' in a dict and after it in a list; call the tensors 0, 1, 2 and so "
        "on",
        excerpt(std::prev(early)->array), excerpt(early->array));
  }
  std::vector<FileArray> arrays;
  arrays.reserve(tensors.size());
  for (const Block& tensor : tensors)
    arrays.push_back({fmt::format(", '{}'", excerpt(tensor.array)), tensor.shape.type,
                      Layout::dense(tensor.shape.dims), tensor.data});
  return arrays;
}

}  // namespace

Tensor FileArray::read(const Dims& origin, const Shape& shape) const {
  Tensor part{shape, std::vector<std::byte>(shape.bytes().count)};
  if (part.data.empty()) return part;
  const Layout box = layout.sliced(origin, shape.dims, Dims(origin.size(), 1));
  std::byte* into = part.data.data();
  PassingThreads threads(shape.bytes().count / kMiB.count);
  VectorKernel(Fusion::conversion(box, {type, shape.type})).run({&data, 1}, {&into, 1}, threads);
  return part;
}

std::vector<FileArray> read_arrays(const std::filesystem::path& file) try {
  if (std::filesystem::is_directory(file))
    throw BadInput("it is a folder; give --input for each file");
  const std::shared_ptr<const std::string_view> bytes = map_file(file);
  std::vector<FileArray> arrays =
      bytes->starts_with(kNpyMagic) ? std::vector{read_npy(*bytes)} : tensors_in(*bytes);
  for (FileArray& array : arrays) {
    array.name.insert(0, file.string());
    array.file = bytes;
  }
  return arrays;
} catch (const std::exception& error) {
  throw BadInput("{} cannot be read as .npy or safetensors: {}", file.string(),
                 in_ascii(error.what()));
}

void write_npy(const std::filesystem::path& file, const Tensor& array) {
  constexpr int64_t kAlignment = 64;
  const Dims& dims = array.shape.dims;
  if (array.shape.type == DType::BF16) {
    const FileArray narrow{
        .type = DType::BF16, .layout = Layout::dense(dims), .data = array.data.data()};
    return write_npy(file, narrow.read(Dims(dims.size()), {DType::F32, dims}));
  }
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}",
                  numpy_code(array.shape.type), fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
  const int64_t before = std::ssize(kNpyMagic) + 4;
  header.resize(round_up(before + std::ssize(header) + 1, kAlignment) - before - 1, ' ');
  const auto length = static_cast<uint16_t>((header += '\n').size());
  write_durably(file, {kNpyMagic,
                       std::string_view("\1\0", 2),
                       {reinterpret_cast<const char*>(&length), sizeof length},
                       header,
                       {reinterpret_cast<const char*>(array.data.data()), array.data.size()}});
}

}  // namespace podemu
