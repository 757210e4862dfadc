#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// nvcc compiles this for the GPU too, so it uses nothing of the standard library but memcpy.
#ifdef __CUDACC__
#define PODEMU_ANYWHERE __host__ __device__
#else
#define PODEMU_ANYWHERE
#endif

namespace podemu {

// A stretch of one group of an array's dimensions: its batch, free or contracted ones.
struct Walk {
  static constexpr int kMostDimensions = 6;

  int64_t first = 0;
  int64_t count = 1;
  int rank = 1;
  int64_t dims[kMostDimensions] = {};  // The first is not read.
  int64_t strides[kMostDimensions] = {};

  static Walk plain(int64_t count, int64_t stride) { return {0, count, 1, {}, {stride}}; }

  PODEMU_ANYWHERE int64_t place_of(int64_t step) const {
    int64_t index = first + step;
    int64_t place = 0;
    for (int dim = rank - 1; dim > 0; --dim) {
      place += index % dims[dim] * strides[dim];
      index /= dims[dim];
    }
    return place + index * strides[0];
  }
};

// Copies a batch of matrices, line by line, with the TPU's rounding. Tensor cores keep subnormals,
// so all that they read or write passes through one of these, if only in place.
struct MatrixCopy {
  const std::byte* from = nullptr;
  bool from_bf16 = false;
  Walk batches;
  Walk lines;
  Walk elements;

  std::byte* to = nullptr;
  bool to_bf16 = false;
  int64_t to_batch_stride = 0;
  int64_t to_pitch = 0;
  bool takes_low_part = false;  // What rounding to bf16 leaves over.

  // Copies every `step`th of a line's elements from `first` to `end`.
  PODEMU_ANYWHERE void copy_line(int64_t batch, int64_t line, int64_t first, int64_t end,
                                 int64_t step) const {
    const int64_t source = batches.place_of(batch) + lines.place_of(line);
    const int64_t target = batch * to_batch_stride + line * to_pitch;
    for (int64_t i = first; i < end; i += step) {
      const int64_t place = source + elements.place_of(i);
      uint32_t bits = from_bf16 ? uint32_t{reinterpret_cast<const uint16_t*>(from)[place]} << 16
                                : reinterpret_cast<const uint32_t*>(from)[place];
      bits = flushed(bits);
      if (takes_low_part) bits = flushed(difference(bits, rounded(bits)));
      if (to_bf16) {
        reinterpret_cast<uint16_t*>(to)[target + i] = static_cast<uint16_t>(rounded(bits) >> 16);
      } else {
        reinterpret_cast<uint32_t*>(to)[target + i] = bits;
      }
    }
  }

 private:
  PODEMU_ANYWHERE static uint32_t flushed(uint32_t bits) {
    return (bits & 0x7f800000U) == 0 ? bits & 0x80000000U : bits;
  }

  PODEMU_ANYWHERE static uint32_t rounded(uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return is_nan ? 0x7fc00000U : (bits + 0x7fffU + (bits >> 16 & 1U)) & 0xffff0000U;
  }

  PODEMU_ANYWHERE static uint32_t difference(uint32_t whole, uint32_t part) {
    float a = 0;
    float b = 0;
    memcpy(&a, &whole, sizeof a);
    memcpy(&b, &part, sizeof b);
    a -= b;
    memcpy(&whole, &a, sizeof a);
    return whole;
  }
};

}  // namespace podemu
