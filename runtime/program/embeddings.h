#pragma once

#include <memory>
#include <optional>

#include "chip/sparse/bags.h"
#include "runtime/program/builder.h"

// Lookups in sharded tables, and their sparse updates. See docs/embeddings.md.

namespace podemu {

// A chip's ragged ids, as in BagArrays. They are parameters: as on a real TPU they come from the
// host, since the sizes of the exchanges must be known before the step begins.
struct Bags {
  Value ids;
  Value offsets;
  std::optional<Value> weights;
};

struct Lookup {
  Value pooled;  // f32[samples, the tables' columns side by side]

  // For the update.
  Value tables;
  Bags bags;
  std::optional<Value> requests;
  std::optional<Value> served_ids;
};

// All of this throws BadInput.
class Embeddings {
 public:
  Embeddings(EmbeddingSpec spec, int chips);

  const TableLayout& layout() const { return *layout_; }

  // The tables with their first values, as a result of a workload's `start`.
  Value create(ProgramBuilder& builder) const;
  // These two add parameters. A BagWriter makes the values for those of the second.
  Value tables(ProgramBuilder& builder) const;
  Bags bags(ProgramBuilder& builder, bool is_weighted = false) const;

  Lookup lookup(const Value& tables, const Bags& bags) const;
  // Updates the parameter that was looked up, by the gradient with respect to `pooled`. It comes
  // once, after all lookups in those tables. Adam needs the number of this update, from 1.
  void update(const Lookup& lookup, const Value& gradient, const Operand& rate,
              const std::optional<Value>& number = {}) const;

 private:
  using Roles = std::vector<std::pair<SparseRole, Value>>;

  Shape tables_shape() const;
  void require_slice(const ProgramBuilder& builder) const;
  Value stage(SparseStage stage, const Lookup& lookup, const Shape& shape,
              const Roles& operands) const;
  Value corrected(ProgramBuilder& builder, const Operand& rate,
                  const std::optional<Value>& number) const;

  std::shared_ptr<const TableLayout> layout_;
  TableLayout::ChipShare share_;
};

}  // namespace podemu
