#include "chip/movement.h"

#include <algorithm>

#include "chip/runs.h"

namespace podemu {
namespace {

class Concatenate final : public Kernel {
 public:
  Concatenate(const std::vector<Shape>& pieces, int64_t dimension)
      : pieces_(pieces), dimension_(dimension), result_(pieces[0]) {
    result_.dims[dimension] = 0;
    for (const Shape& piece : pieces) result_.dims[dimension] += piece.dims[dimension];
  }

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    Dims starts(result_.rank(), 0);
    for (size_t i = 0; i < pieces_.size(); ++i) {
      Runs::window(result_, starts, pieces_[i].dims).write(outputs[0], inputs[i], workers);
      starts[dimension_] += pieces_[i].dims[dimension_];
    }
  }

  Work work(const Hardware& /*hardware*/) const override {
    Work work{.writes = {result_.bytes()}};
    for (const Shape& piece : pieces_) work.reads.push_back(piece.bytes());
    return work;
  }

 private:
  std::vector<Shape> pieces_;
  int64_t dimension_;
  Shape result_;
};

class WindowKernel : public Kernel {
 public:
  WindowKernel(Shape array, Dims window) : array_(std::move(array)), window_(std::move(window)) {}

 protected:
  Dims clamped_starts(Inputs starts) const {
    Dims clamped;
    for (size_t dim = 0; dim < window_.size(); ++dim) {
      const int64_t last = array_.dims[dim] - window_[dim];
      clamped.push_back(std::clamp<int64_t>(index_at(starts[dim], 0), 0, last));
    }
    return clamped;
  }

  // Only the window moves; the rest of an updated array stays where it is.
  Work window_work(std::vector<Bytes> reads) const {
    reads.insert(reads.end(), window_.size(), kIndexSize);
    return {.reads = reads, .writes = {window_size()}};
  }

  Bytes window_size() const { return Shape{array_.type, window_}.bytes(); }

  Shape array_;
  Dims window_;
};

class DynamicSlice final : public WindowKernel {
 public:
  using WindowKernel::WindowKernel;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    Runs::window(array_, clamped_starts(inputs.subspan(1)), window_)
        .read(outputs[0], inputs[0], workers);
  }

  Work work(const Hardware& /*hardware*/) const override { return window_work({window_size()}); }
};

class DynamicUpdate final : public WindowKernel {
 public:
  using WindowKernel::WindowKernel;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    const Dims starts = clamped_starts(inputs.subspan(2));
    copy_unless_in_place(outputs[0], inputs[0], array_.bytes(), workers);
    Runs::window(array_, starts, window_).write(outputs[0], inputs[1], workers);
  }

  Work work(const Hardware& /*hardware*/) const override {
    return window_work({Bytes{}, window_size()});
  }

  bool can_overwrite(size_t input, size_t /*output*/) const override { return input == 0; }
};

class Pad final : public Kernel {
 public:
  Pad(Shape result, Layout inner) : result_(std::move(result)), inner_(std::move(inner)) {}

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    Runs(Layout::dense({result_.elements()}), result_.type).fill(outputs[0], inputs[1], workers);
    Runs(inner_, result_.type).write(outputs[0], inputs[0], workers);
  }

  Work work(const Hardware& /*hardware*/) const override {
    const Bytes element{width(result_.type)};
    return {.reads = {element * inner_.elements(), element}, .writes = {result_.bytes()}};
  }

 private:
  Shape result_;
  Layout inner_;
};

}  // namespace

std::shared_ptr<Kernel> concatenate_kernel(const std::vector<Shape>& pieces, int64_t dimension) {
  return std::make_shared<Concatenate>(pieces, dimension);
}

std::shared_ptr<Kernel> dynamic_slice_kernel(const Shape& array, const Dims& window) {
  return std::make_shared<DynamicSlice>(array, window);
}

std::shared_ptr<Kernel> dynamic_update_kernel(const Shape& array, const Dims& window) {
  return std::make_shared<DynamicUpdate>(array, window);
}

std::shared_ptr<Kernel> pad_kernel(const Shape& result, const Layout& inner) {
  return std::make_shared<Pad>(result, inner);
}

}  // namespace podemu
