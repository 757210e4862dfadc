#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "chip/layout.h"
#include "chip/tensor.h"

namespace podemu {

// An array in a user's file, which stays mapped while this lives.
struct FileArray {
  std::string name;  // For messages.
  DType type = DType::F32;
  Layout layout;
  const std::byte* data = nullptr;
  std::shared_ptr<const std::string_view> file;

  // A box of it, converted.
  Tensor read(const Dims& origin, const Shape& shape) const;
};

// Those of a .npy or safetensors file. Tensors come in the order of their names, or of their
// numbers if they all have those for names. Throws BadInput.
std::vector<FileArray> read_arrays(const std::filesystem::path& file);

// NumPy has no bf16, so that is widened to f32. Throws std::system_error.
void write_npy(const std::filesystem::path& file, const Tensor& array);

}  // namespace podemu
