#include "chip/movement.h"

#include <algorithm>
#include <cstring>

#include "chip/layout.h"
#include "chip/vector/combiner.h"

namespace podemu {
namespace {

constexpr Bytes kIndexSize{sizeof(int32_t)};

int64_t index_at(const std::byte* indices, int64_t position) {
  int32_t index = 0;
  std::memcpy(&index, indices + position * kIndexSize.count, sizeof index);
  return index;
}

// Calls copy(offset in the array, offset in the dense window, size), in bytes.
void for_each_window_run(const Shape& array, const Dims& starts, const Dims& window, auto copy) {
  Layout runs =
      Layout::dense(array.dims).sliced(starts, window, Dims(window.size(), 1)).collapsed();
  if (runs.strides.back() != 1) {
    runs.dims.push_back(1);
    runs.strides.push_back(1);
  }
  const int64_t size = width(array.type);
  runs.for_each_run(0, runs.elements(), [&](int64_t done, int64_t place, int64_t length) {
    copy(place * size, done * size, length * size);
  });
}

void write_window(const Shape& array, const Dims& starts, const Dims& window, std::byte* result,
                  const std::byte* update) {
  if (product(window) == 0) return;
  for_each_window_run(array, starts, window,
                      [&](int64_t in_array, int64_t in_window, int64_t size) {
                        std::memcpy(result + in_array, update + in_window, size);
                      });
}

class Concatenate final : public Kernel {
 public:
  Concatenate(const std::vector<Shape>& pieces, int64_t dimension)
      : pieces_(pieces), dimension_(dimension), result_(pieces[0]) {
    result_.dims[dimension] = 0;
    for (const Shape& piece : pieces) result_.dims[dimension] += piece.dims[dimension];
  }

  void run(Inputs inputs, Outputs outputs, Workers& /*workers*/) const override {
    Dims starts(result_.rank(), 0);
    for (size_t i = 0; i < pieces_.size(); ++i) {
      write_window(result_, starts, pieces_[i].dims, outputs[0], inputs[i]);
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

  void run(Inputs inputs, Outputs outputs, Workers& /*workers*/) const override {
    for_each_window_run(array_, clamped_starts(inputs.subspan(1)), window_,
                        [&](int64_t in_array, int64_t in_window, int64_t size) {
                          std::memcpy(outputs[0] + in_window, inputs[0] + in_array, size);
                        });
  }

  Work work(const Hardware& /*hardware*/) const override { return window_work({window_size()}); }
};

class DynamicUpdate final : public WindowKernel {
 public:
  using WindowKernel::WindowKernel;

  void run(Inputs inputs, Outputs outputs, Workers& /*workers*/) const override {
    const Dims starts = clamped_starts(inputs.subspan(2));
    if (outputs[0] != inputs[0]) std::memcpy(outputs[0], inputs[0], array_.bytes().count);
    write_window(array_, starts, window_, outputs[0], inputs[1]);
  }

  Work work(const Hardware& /*hardware*/) const override {
    return window_work({Bytes{}, window_size()});
  }

  bool can_overwrite(size_t input, size_t /*output*/) const override { return input == 0; }
};

class RowKernel : public Kernel {
 public:
  RowKernel(const Shape& table, int64_t count)
      : table_(table), count_(count), row_size_(table.bytes().count / table.dims[0]) {}

 protected:
  Cycles issue_cycles(const Hardware& hardware) const {
    return hardware.row_issue * ceil_div(count_, hardware.cores);
  }

  Shape table_;
  int64_t count_;
  int64_t row_size_;
};

class Gather final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  void run(Inputs inputs, Outputs outputs, Workers& /*workers*/) const override {
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t row = std::clamp<int64_t>(index_at(inputs[1], i), 0, table_.dims[0] - 1);
      std::memcpy(outputs[0] + i * row_size_, inputs[0] + row * row_size_, row_size_);
    }
  }

  Work work(const Hardware& hardware) const override {
    const Bytes rows{count_ * row_size_};
    return {
        .vector = issue_cycles(hardware), .reads = {rows, kIndexSize * count_}, .writes = {rows}};
  }
};

class ScatterAdd final : public RowKernel {
 public:
  using RowKernel::RowKernel;

  void run(Inputs inputs, Outputs outputs, Workers& /*workers*/) const override {
    if (outputs[0] != inputs[0]) std::memcpy(outputs[0], inputs[0], table_.bytes().count);
    const Combiner add(Function::Add, table_.type);
    for (int64_t i = 0; i < count_; ++i) {
      const int64_t row = index_at(inputs[1], i);
      if (row < 0 || row >= table_.dims[0]) continue;
      std::byte* sums = outputs[0] + row * row_size_;
      add(sums, sums, inputs[2] + i * row_size_, row_size_ / width(table_.type));
    }
  }

  Work work(const Hardware& hardware) const override {
    const Bytes rows{count_ * row_size_};
    return {.vector = issue_cycles(hardware) * 2,
            .reads = {rows, kIndexSize * count_, rows},
            .writes = {rows}};
  }

  bool can_overwrite(size_t input, size_t /*output*/) const override { return input == 0; }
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

std::shared_ptr<Kernel> gather_kernel(const Shape& table, int64_t count) {
  return std::make_shared<Gather>(table, count);
}

std::shared_ptr<Kernel> scatter_add_kernel(const Shape& table, int64_t count) {
  return std::make_shared<ScatterAdd>(table, count);
}

}  // namespace podemu
