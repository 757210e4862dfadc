#pragma once

#include <memory>
#include <vector>

#include "chip/kernel.h"
#include "chip/sparse/bags.h"
#include "chip/sparse/row_loops.h"
#include "chip/sparse/row_store.h"

namespace podemu {

// Any stage but an exchange. Its time depends on the ids, and so is in sparse_cost.h.
class SparseKernel final : public Kernel {
 public:
  // `roles` are by input.
  SparseKernel(std::shared_ptr<const TableLayout> layout, SparseStage stage,
               std::vector<SparseRole> roles)
      : layout_(std::move(layout)), stage_(stage), roles_(std::move(roles)) {}

  void run(Inputs inputs, Outputs outputs, Workers& workers) const override;
  Work work(const Hardware& hardware) const override;

 private:
  std::shared_ptr<const TableLayout> layout_;
  SparseStage stage_;
  std::vector<SparseRole> roles_;
};

// What Deduplicate writes, and where.
//
// First come the keys that the chip asks for: by the owner's chip, and for each in the order of the
// asking cores. The vectors come back in that order. Then follow how many floats those have, and
// for each entry of each shard that travels, where its vector starts.
struct RequestList {
  static int64_t words(const TableLayout& layout) { return 3 * layout.most_requests() + 1; }
  static int64_t first_place(const TableLayout& layout) { return 2 * layout.most_requests() + 1; }
};

// A stage's operands on one chip. Those that it has not got are null.
struct SparseOperands {
  const TableLayout& layout;
  RowLoops loops;
  BagArrays bags;
  const RowStore* tables;
  const int32_t* places;  // These two from the RequestList.
  int64_t asked_floats;
  const float* vectors;
  const float* gradient;
  float rate;
  std::span<const RowKey> served;
  const float* served_gradients;
  const float* dense_gradient;

  // By shard: what to add to an entry's number, to find it in `places`.
  std::vector<int64_t> place_shifts() const;
};

// In lookup_stages.cpp.
void list_requests(const SparseOperands& in, int32_t* request_list);
void fetch_rows(const SparseOperands& in, float* vectors, Workers& workers);
void combine_bags(const SparseOperands& in, float* pooled, Workers& workers);
// In update_stages.cpp.
void reduce_gradients(const SparseOperands& in, float* gradients, Workers& workers);
void densify_gradients(const SparseOperands& in, float* dense_gradient, Workers& workers);
void apply_gradients(const SparseOperands& in, RowStore& tables, Workers& workers);

}  // namespace podemu
