#pragma once

#include <optional>

#include "chip/gpu/gpu_copies.h"
#include "chip/mxu/product.h"

namespace podemu {

// How a GPU computes a Product with the TPU's rounding. The result is cut into tiles by shape
// alone, and k is never cut. A tile uses an array where it lies on the GPU if it can, and otherwise
// goes through a panel, so the sums are the same however full the GPU is.
class GpuProduct {
 public:
  // None, if it is better left to the CPU. That depends on nothing but the arguments.
  static std::optional<GpuProduct> plan(const Product& product, const GpuLimits& limits);

  const Product& product() const { return product_; }
  SharedGpu::PanelSizes panel_sizes() const;

  // Queues the work, and waits for none of it. With `fetches`, each part of the result sets out for
  // the host as the next is computed.
  void run(const HostArray& left, const HostArray& right, const HostArray& result, bool fetches,
           GpuCopies& copies) const;

 private:
  struct Side {
    DType type;
    int64_t offset;
    Walk batches;
    Walk free;
    Walk depth;
    int64_t low_part;
    bool runs_along_k;
    bool is_usable_in_place;
  };

  struct Stretch {
    int64_t first;
    int64_t count;
  };

  explicit GpuProduct(const Product& product);

  std::optional<Side> plan_side(const ProductOperand& operand, int64_t free,
                                int64_t low_part) const;
  bool choose_tiles(const GpuLimits& limits);
  GpuMatrices panel_layout(const Side& side, int64_t free, std::byte* panel) const;
  GpuMatrices bring(const Side& side, GpuCopies::Place place, Stretch batches, Stretch free,
                    std::byte* panel, Gpu& device) const;
  void multiply(const GpuMatrices& left, const GpuMatrices& right, Stretch batches, Stretch rows,
                Stretch columns, GpuCopies::Place result, std::byte* panel, Gpu& device) const;

  Product product_;
  DType type_;     // What the GPU multiplies,
  DType sums_;     // and what it writes.
  int64_t depth_;  // What it contracts.
  Side left_{};
  Side right_{};
  int64_t tile_batches_ = 1;
  int64_t tile_rows_ = 0;
  int64_t tile_columns_ = 0;
};

}  // namespace podemu
