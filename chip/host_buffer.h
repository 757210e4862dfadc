#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "base/units.h"

namespace podemu {

inline constexpr int64_t kBufferAlignment = 64;

// Packets and tables are large and short-lived. By default each would be fresh pages from the
// kernel, which cost several times as much as filling them. This holds for the whole process.
void keep_freed_memory();

// Uninitialised host memory, aligned for SIMD and on huge pages when it is large.
class HostBuffer {
 public:
  HostBuffer() = default;
  explicit HostBuffer(Bytes size);  // Throws JobFailure when the host has no more.

  std::byte* data() const { return data_.get(); }
  Bytes size() const { return size_; }

  // Makes room for `size`, without keeping the contents. For scratch space.
  std::byte* at_least(Bytes size) {
    if (data_ && size <= size_) return data();
    data_.reset();  // First, so that the two are never held at once.
    *this = HostBuffer(size);
    return data();
  }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };

  std::unique_ptr<std::byte, Free> data_;
  Bytes size_;
};

}  // namespace podemu
