#pragma once

#include <algorithm>
#include <cstdint>

namespace podemu {

// So many cache lines on their way hide the latency of a server's memory.
inline constexpr int64_t kLinesAhead = 96;
inline constexpr int64_t kFloatsInLine = 16;

inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  // GCC drops each call of a function that does nothing but prefetch.
  asm volatile("");
}

// The CPU follows a longer row by itself.
inline void prefetch_row(const float* row, int64_t floats) {
  const int64_t end = std::min(floats, kLinesAhead * kFloatsInLine);
  for (int64_t at = 0; at < end; at += kFloatsInLine) prefetch_line(row + at);
  if (end % kFloatsInLine != 0) prefetch_line(row + end - 1);  // It may not start on a line.
}

constexpr int64_t rows_ahead(int64_t floats) {
  return std::max<int64_t>(2, kLinesAhead * kFloatsInLine / std::max(floats, kFloatsInLine));
}

}  // namespace podemu
