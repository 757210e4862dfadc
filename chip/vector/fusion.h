#pragma once

#include <cstdint>
#include <vector>

#include "chip/layout.h"
#include "chip/vector/function.h"

namespace podemu {

// A reduction over a row can feed later ops of its fusion only if the row stays in cache.
inline constexpr int64_t kLongestFusedRow = 8192;

// A chain of elementwise ops and reductions over a table of rows x columns, which the vector unit
// runs in one pass. A softmax is: Load, ReduceRow(Maximum), Spread, Apply(Subtract), Apply(Exp),
// ReduceRow(Add), Spread, Apply(Divide).
struct Fusion {
  struct Op {
    enum class Kind : uint8_t {
      Load,          // Input number `input`, read through `layout`.
      Index,         // Each element's place in `layout`, as s32: an iota.
      Apply,         // `function` of the operands.
      Spread,        // Repeats a value that has one element a row along its row.
      ReduceRow,     // Over rows longer than kLongestFusedRow, it can only be an output.
      ReduceColumn,  // It can only be an output.
    };

    Kind kind = Kind::Load;
    DType type = DType::F32;
    bool per_row = false;  // One element a row, not one a cell.
    Function function = Function::Convert;
    std::vector<int> operands;  // Earlier ops.
    int input = 0;
    Layout layout;
  };

  int64_t rows = 0;
  int64_t columns = 1;
  std::vector<Op> ops;
  std::vector<int> outputs;  // Ops.

  // Converts input 0, read through `layout`, into a dense array.
  static Fusion conversion(const Layout& layout, const std::vector<DType>& types);

  int add(Op op) {
    ops.push_back(std::move(op));
    return static_cast<int>(ops.size()) - 1;
  }

  int64_t elements(const Op& op) const {
    if (op.kind == Op::Kind::ReduceColumn) return columns;
    return op.per_row ? rows : rows * columns;
  }
};

}  // namespace podemu
