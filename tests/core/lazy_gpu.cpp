#include "lazy_gpu.h"

#include <array>
#include <deque>
#include <mutex>
#include <numeric>
#include <set>

#include "base/errors.h"
#include "support.h"

namespace podemu::test {
namespace {

class LazyGpu final : public Gpu {
 public:
  explicit LazyGpu(uint64_t seed) : dice_(seed) {}
  ~LazyGpu() override {
    for (int queue = 0; queue < 3; ++queue) run_until(queue, queued_[queue]);
    CHECK(allocated_.count == 0);
    CHECK(pinned_.empty());
  }

  std::string name() const override { return "a model"; }

  Mark mark(Queue queue) override {
    const std::scoped_lock lock(mutex_);
    return std::make_shared<Place>(*this, static_cast<int>(queue),
                                   queued_[static_cast<int>(queue)]);
  }

  void follow(Queue queue, const Mark& mark) override {
    put(queue, [mark] { mark->is_reached(); });
  }

  std::byte* allocate(Bytes size, Queue queue, Bytes /*to_spare*/) override {
    const std::scoped_lock lock(mutex_);
    allocated_ += size;
    std::byte* memory = blocks_.emplace_back(size.count).data();
    put(queue, [=] { std::fill_n(memory, size.count, kNan); });
    return memory;
  }

  void release(std::byte* memory, Bytes size, Queue queue) override {
    const std::scoped_lock lock(mutex_);
    allocated_ -= size;
    put(queue, [=] { std::fill_n(memory, size.count, kNan); });
  }

  std::byte* pin(std::byte* host, Bytes /*size*/) override {
    const std::scoped_lock lock(mutex_);
    check(pinned_.insert(host).second, "memory is pinned once");
    return host;
  }

  void unpin(std::byte* host) override {
    const std::scoped_lock lock(mutex_);
    check(pinned_.erase(host) == 1, "the memory was pinned");
  }

  void upload(std::byte* to, const std::byte* host, Bytes size) override {
    put(Queue::Upload, [=] { std::copy_n(host, size.count, to); });
  }

  void download(std::byte* host, const std::byte* from, Bytes size) override {
    put(Queue::Download, [=] { std::copy_n(from, size.count, host); });
  }

  void copy(const MatrixCopy& copy) override {
    put(Queue::Compute, [=] {
      for (int64_t batch = 0; batch < copy.batches.count; ++batch) {
        for (int64_t line = 0; line < copy.lines.count; ++line)
          copy.copy_line(batch, line, 0, copy.elements.count, 1);
      }
    });
  }

  void multiply(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                const GpuMatrices& result) override {
    for (const GpuMatrices& matrices : {left, right, result}) {
      check(matrices.pitch % kGpuLineAlignment == 0 &&
                reinterpret_cast<uintptr_t>(matrices.data) % (2 * kGpuLineAlignment) == 0 &&
                (gemm.batch == 1 || matrices.batch_stride % kGpuLineAlignment == 0),
            "matrices are aligned");
    }
    put(Queue::Compute, [=] { compute(gemm, left, right, result); });
  }

 private:
  static constexpr std::byte kNan{0xff};

  struct Place final : Point {
    Place(LazyGpu& gpu, int queue, int64_t count) : gpu(gpu), queue(queue), count(count) {}
    bool is_reached() const override {
      gpu.run_until(queue, count);
      return true;
    }

    LazyGpu& gpu;
    int queue;
    int64_t count;
  };

  static void compute(const GpuGemm& gemm, const GpuMatrices& left, const GpuMatrices& right,
                      const GpuMatrices& result) {
    const auto at = [](const GpuMatrices& matrices, DType type, int64_t batch, int64_t line,
                       int64_t i) {
      return matrices.data +
             (batch * matrices.batch_stride + line * matrices.pitch + i) * width(type);
    };
    const auto lines_of = [&](const GpuMatrices& operand, bool runs_along_k, int64_t batch,
                              int64_t free) {
      std::vector<double> values;
      for (int64_t line = 0; line < free; ++line) {
        for (int64_t i = 0; i < gemm.k; ++i) {
          values.push_back(read_element(
              gemm.operands,
              at(operand, gemm.operands, batch, runs_along_k ? line : i, runs_along_k ? i : line)));
        }
      }
      return values;
    };
    for (int64_t batch = 0; batch < gemm.batch; ++batch) {
      const Numbers a = lines_of(left, gemm.left_runs_along_k, batch, gemm.m);
      const Numbers b = lines_of(right, gemm.right_runs_along_k, batch, gemm.n);
      for (int64_t row = 0; row < gemm.m; ++row) {
        for (int64_t column = 0; column < gemm.n; ++column) {
          const double* first = &a[row * gemm.k];
          write_element(gemm.result, at(result, gemm.result, batch, row, column),
                        std::inner_product(first, first + gemm.k, &b[column * gemm.k], 0.0));
        }
      }
    }
  }

  // Now and then one queue runs as far ahead of the others as it may.
  void put(Queue queue, std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    const int number = static_cast<int>(queue);
    work_[number].push_back(std::move(work));
    ++queued_[number];
    if (dice_.between(0, 7) == 0) run_until(number, queued_[number]);
  }

  void run_until(int queue, int64_t count) {
    const std::scoped_lock lock(mutex_);
    std::deque<std::function<void()>>& work = work_[queue];
    while (queued_[queue] - std::ssize(work) < count) {
      work.front()();
      work.pop_front();
    }
  }

  std::recursive_mutex mutex_;
  Dice dice_;
  Bytes allocated_;
  std::deque<std::vector<std::byte>> blocks_;  // Never used again, so that a late use reads NaNs.
  std::set<std::byte*> pinned_;
  std::array<std::deque<std::function<void()>>, 3> work_;
  std::array<int64_t, 3> queued_{};
};

}  // namespace

std::unique_ptr<Gpu> make_lazy_gpu(uint64_t seed) { return std::make_unique<LazyGpu>(seed); }

}  // namespace podemu::test
