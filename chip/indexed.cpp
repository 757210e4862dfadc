#include "chip/indexed.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "chip/host_cpu.h"
#include "chip/runs.h"
#include "chip/vector/combiner.h"

namespace podemu {
namespace {

class BoxKernel : public Kernel {
 public:
  explicit BoxKernel(Boxes boxes)
      : boxes_(std::move(boxes)),
        runs_(Runs::window(boxes_.array, Dims(boxes_.sizes.size()), boxes_.sizes)),
        elements_(product(boxes_.sizes)),
        width_(width(boxes_.array.type)),
        last_(elements_ == 0
                  ? -1
                  : (boxes_.array.elements() - 1 - runs_.layout().place_of(elements_ - 1)) /
                        boxes_.unit) {}

 protected:
  Cycles issue_cycles(const Hardware& hardware) const {
    return hardware.row_issue * ceil_div(boxes_.count, hardware.cores);
  }
  Bytes box_size() const { return {elements_ * width_}; }
  int64_t start_of(int64_t index) const { return index * boxes_.unit * width_; }

  Boxes boxes_;
  Runs runs_;
  int64_t elements_;
  int64_t width_;
  int64_t last_;  // Of the valid indices.
};

class Gather final : public BoxKernel {
 public:
  using BoxKernel::BoxKernel;

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    if (elements_ == 0) return;
    // Boxes that cut across the array's rows share its cache lines, so they take a few rows at a
    // time.
    constexpr int64_t kRowsInCache = 16;
    const int64_t piece =
        runs_.layout().strides.back() == 1 ? elements_ : std::min(elements_, kRowsInCache);
    const int64_t each = ceil_div(kMovedInATask.count, std::max<int64_t>(piece * width_, 64));
    const int64_t groups = ceil_div(boxes_.count, each);
    workers.parallel_for(groups * ceil_div(elements_, piece), [&](int64_t task) {
      const int64_t group = task % groups;
      const int64_t first = task / groups * piece;
      for (int64_t i = group * each; i < std::min((group + 1) * each, boxes_.count); ++i) {
        const int64_t index = std::clamp<int64_t>(index_at(inputs[1], i), 0, last_);
        runs_.read(outputs[0] + i * box_size().count, inputs[0] + start_of(index), first,
                   std::min(piece, elements_ - first));
      }
    });
  }

  Work work(const Hardware& hardware) const override {
    const Bytes all = box_size() * boxes_.count;
    return {.vector = issue_cycles(hardware),
            .reads = {all, kIndexSize * boxes_.count},
            .writes = {all}};
  }
};

class Scatter final : public BoxKernel {
 public:
  Scatter(const Boxes& boxes, std::optional<Function> reducer)
      : BoxKernel(boxes), reducer_(reducer) {}

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    copy_unless_in_place(outputs[0], inputs[0], boxes_.array.bytes(), workers);
    if (elements_ == 1 && reducer_ == Function::Add && width_ == sizeof(float))
      return is_float(boxes_.array.type) ? add_each<float>(inputs, outputs[0])
                                         : add_each<uint32_t>(inputs, outputs[0]);
    std::optional<Combiner> combine;
    if (reducer_) combine.emplace(*reducer_, boxes_.array.type);
    const int64_t stride = runs_.layout().strides.back();
    for (int64_t i = 0; i < boxes_.count; ++i) {
      const int64_t index = index_at(inputs[1], i);
      if (index < 0 || index > last_) continue;
      std::byte* first = outputs[0] + start_of(index);
      const std::byte* box = inputs[2] + i * box_size().count;
      if (!combine) {
        runs_.write(first, box, 0, elements_);
        continue;
      }
      runs_.layout().for_each_run(0, elements_, [&](int64_t done, int64_t place, int64_t length) {
        const int64_t together = stride == 1 ? length : 1;
        for (int64_t at = 0; at < length; at += together) {
          std::byte* target = first + (place + at * stride) * width_;
          (*combine)(target, target, box + (done + at) * width_, together);
        }
      });
    }
  }

  Work work(const Hardware& hardware) const override {
    const Bytes all = box_size() * boxes_.count;
    return {.vector = issue_cycles(hardware) * (reducer_ ? 2 : 1),
            .reads = {reducer_ ? all : Bytes{}, kIndexSize * boxes_.count, all},
            .writes = {all}};
  }

  bool can_overwrite(size_t input, size_t /*output*/) const override { return input == 0; }

 private:
  // As in a histogram. The Combiner's loops are for rows, and take ten times as long on one
  // element.
  template <class Element>
  void add_each(Inputs inputs, std::byte* array) const {
    const FlushSubnormals flush;
    for (int64_t i = 0; i < boxes_.count; ++i) {
      if (const int64_t index = index_at(inputs[1], i); index >= 0 && index <= last_)
        *reinterpret_cast<Element*>(array + start_of(index)) +=
            reinterpret_cast<const Element*>(inputs[2])[i];
    }
  }

  std::optional<Function> reducer_;
};

class Sort final : public Kernel {
 public:
  explicit Sort(Sorting sorting) : sorting_(std::move(sorting)) {}

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override {
    constexpr int64_t kElementsInTask = 4096;
    const int64_t each = ceil_div(kElementsInTask, sorting_.length);
    workers.parallel_for(ceil_div(sorting_.rows, each), [&](int64_t task) {
      for (int64_t row = task * each; row < std::min((task + 1) * each, sorting_.rows); ++row)
        sort_row(row, inputs, outputs);
    });
  }

  // Assumed: a bitonic network, in which each stage compares the keys and selects from all arrays.
  Work work(const Hardware& hardware) const override {
    const Sorting& s = sorting_;
    const int64_t halvings = std::bit_width<uint64_t>(s.kept - 1);
    const int64_t stages = halvings * (halvings + 1) / 2 + (s.kept < s.length ? halvings + 1 : 0);
    Work work{
        .vector = {ceil_div(s.rows * s.length * stages * (2 * s.keys + std::ssize(s.payloads)),
                            hardware.cores * hardware.lanes * hardware.alus_per_lane)},
        .reads = std::vector(s.keys, kIndexSize * s.rows * s.length)};
    for (const DType type : s.payloads) {
      work.reads.push_back({s.rows * s.length * width(type)});
      work.writes.push_back({s.rows * s.kept * width(type)});
    }
    return work;
  }

 private:
  // One pass for each key, from the least significant. A key with its place so far is unique, which
  // makes an ordinary sort stable.
  void sort_row(int64_t row, Inputs inputs, Outputs outputs) const {
    const Sorting& s = sorting_;
    thread_local std::vector<uint32_t> order;
    thread_local std::vector<uint64_t> ranked;
    order.resize(s.length);
    ranked.resize(s.length);
    std::ranges::iota(order, 0);
    for (int64_t key = s.keys - 1; key >= 0; --key) {
      const auto* keys = reinterpret_cast<const uint32_t*>(inputs[key]) + row * s.length;
      for (int64_t i = 0; i < s.length; ++i) ranked[i] = uint64_t{keys[order[i]]} << 32 | i;
      const int64_t wanted = key == 0 ? s.kept : s.length;
      // A heap wins while few elements enter it.
      if (wanted * 16 < s.length) {
        std::ranges::partial_sort(ranked, ranked.begin() + wanted);
      } else {
        std::ranges::sort(ranked);
      }
      for (int64_t i = 0; i < wanted; ++i) ranked[i] = order[static_cast<uint32_t>(ranked[i])];
      std::copy_n(ranked.begin(), wanted, order.begin());
    }
    for (size_t which = 0; which < s.payloads.size(); ++which) {
      const int64_t size = width(s.payloads[which]);
      for (int64_t i = 0; i < s.kept; ++i) {
        std::memcpy(outputs[which] + (row * s.kept + i) * size,
                    inputs[s.keys + which] + (row * s.length + order[i]) * size, size);
      }
    }
  }

  Sorting sorting_;
};

}  // namespace

Boxes Boxes::rows(const Shape& table, int64_t count) {
  Dims sizes = table.dims;
  sizes[0] = 1;
  return {table, sizes, product(sizes), count};
}

std::shared_ptr<Kernel> gather_kernel(const Boxes& boxes) {
  return std::make_shared<Gather>(boxes);
}

std::shared_ptr<Kernel> scatter_kernel(const Boxes& boxes, std::optional<Function> reducer) {
  return std::make_shared<Scatter>(boxes, reducer);
}

std::shared_ptr<Kernel> sort_kernel(const Sorting& sorting) {
  return std::make_shared<Sort>(sorting);
}

}  // namespace podemu
