#include "chip/gpu/cuda/kernels.h"
#include "chip/gpu/matrix_copy.h"

// A warp takes a run of one line at a time, so that the divisions which find it are rare.
extern "C" __global__ void copy_matrices(const __grid_constant__ podemu::MatrixCopy copy) {
  using podemu::kCopyRun;
  using podemu::kWarp;
  const int64_t runs_in_line = (copy.elements.count + kCopyRun - 1) / kCopyRun;
  const int64_t run = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / kWarp;
  const int64_t line = run / runs_in_line;
  const int64_t batch = line / copy.lines.count;
  if (batch >= copy.batches.count) return;
  const int64_t first = run % runs_in_line * kCopyRun;
  copy.copy_line(batch, line % copy.lines.count, first + threadIdx.x % kWarp,
                 min(first + kCopyRun, copy.elements.count), kWarp);
}
