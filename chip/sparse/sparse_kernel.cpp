#include "chip/sparse/sparse_kernel.h"

#include <algorithm>

#include "base/errors.h"

namespace podemu {
namespace {

struct ByRole {
  Inputs inputs;
  const std::vector<SparseRole>& roles;

  template <class Element>
  const Element* find(SparseRole role) const {
    const auto found = std::ranges::find(roles, role);
    if (found == roles.end()) return nullptr;
    return reinterpret_cast<const Element*>(inputs[found - roles.begin()]);
  }
};

// The exchange leaves a zero after the last.
std::span<const RowKey> served_keys(const RowKey* keys) {
  size_t count = 0;
  while (keys != nullptr && keys[count] != 0) ++count;
  return {keys, count};
}

SparseOperands operands_of(const TableLayout& layout, const ByRole& given) {
  using enum SparseRole;
  const auto* requests = given.find<int32_t>(Requests);
  const int32_t* places =
      requests != nullptr ? requests + RequestList::first_place(layout) : nullptr;
  const auto* rate = given.find<float>(Rate);
  return {
      layout,
      row_loops(),
      {&layout, given.find<int64_t>(Ids), given.find<int32_t>(Offsets), given.find<float>(Weights)},
      given.find<RowStore>(Rows),
      places,
      places != nullptr ? places[-1] : 0,
      given.find<float>(Vectors),
      given.find<float>(PooledGradient),
      rate != nullptr ? *rate : 0,
      served_keys(given.find<RowKey>(ServedIds)),
      given.find<float>(ServedGradients),
      given.find<float>(DenseGradient)};
}

}  // namespace

std::vector<int64_t> SparseOperands::place_shifts() const {
  std::vector<int64_t> shifts;
  shifts.reserve(layout.shards().size());
  int64_t before = 0;
  for (const TableShard& shard : layout.shards()) {
    const int32_t* starts = bags.offsets_of(shard.table);
    shifts.push_back(before - starts[0]);
    if (layout.travels(shard)) before += starts[layout.spec().samples] - starts[0];
  }
  return shifts;
}

void SparseKernel::run(Inputs inputs, Outputs outputs, Workers& workers) const {
  const SparseOperands in = operands_of(*layout_, {inputs, roles_});
  if (in.tables != nullptr && !in.tables->is_for(*layout_))
    throw BadInput("the buffer does not hold the program's tables; pass a result of their create");
  auto* floats = reinterpret_cast<float*>(outputs[0]);
  auto* tables = reinterpret_cast<RowStore*>(outputs[0]);
  switch (stage_) {
    case SparseStage::Create:
      *tables = RowStore(*layout_);
      return;
    case SparseStage::Deduplicate:
      return list_requests(in, reinterpret_cast<int32_t*>(outputs[0]));
    case SparseStage::Fetch:
      return fetch_rows(in, floats, workers);
    case SparseStage::Combine:
      return combine_bags(in, floats, workers);
    case SparseStage::Reduce:
      return reduce_gradients(in, floats, workers);
    case SparseStage::Densify:
      return densify_gradients(in, floats, workers);
    case SparseStage::Apply:
      check(tables == in.tables, "tables are updated in place");

      return apply_gradients(in, *tables, workers);
    default:
      bug("an exchange has no kernel");
  }
}

Work SparseKernel::work(const Hardware& /*hardware*/) const {
  bug("a sparse stage is priced by its ids");
}

}  // namespace podemu
