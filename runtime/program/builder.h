#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/program/program.h"

// Builds a Program. Every function here checks its operands' shapes, and throws BadInput that names
// the op and the remedy. Shapes are those on one chip.
//
// Ops are scheduled in the order in which they are added, and C++ leaves the order of a call's
// arguments to the compiler: GCC's differs between x86 and Arm. So for the same emulated time
// everywhere, let only one argument of a call or an operator add ops, and name the others first.

namespace podemu {

class ProgramBuilder;

// An array in a program that is being built. It is valid while its builder lives.
struct Value {
  ProgramBuilder* builder = nullptr;
  int node = 0;
  Shape shape;

  DType type() const { return shape.type; }
  const Dims& dims() const { return shape.dims; }
};

class ProgramBuilder {
 public:
  explicit ProgramBuilder(int chips) { program_.chips = chips; }
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;

  int chips() const { return program_.chips; }
  // Names the ops that follow, for messages.
  void label(std::string text) { label_ = std::move(text); }

  Value parameter(const Shape& shape);
  Value constant(Tensor value);
  Value filled(const Shape& shape, double value);
  Value scalar(DType type, double value) { return filled({type, {}}, value); }
  Value iota(const Shape& shape, int64_t dimension);
  Value partition_id();  // The chip's id, as a u32 scalar.

  // These add a result and return its number. An update takes over the parameter's buffer.
  int output(const Value& value);
  int update(const Value& parameter, const Value& value);

  const Program& program() const { return program_; }

  // For the functions that define ops.
  Value append(Op op, Shape shape, const std::vector<Value>& operands);
  std::vector<Value> append_many(Op op, const std::vector<Shape>& shapes,
                                 const std::vector<Value>& operands);
  Value value_of(int node) { return {this, node, program_.nodes[node].shape}; }
  int intern(const Groups& groups);
  int add_semaphore() { return semaphores_++; }

 private:
  void require_own(const Value& value) const;

  Program program_;
  std::string label_;
  int semaphores_ = 0;
};

// Elementwise ops. Operands have one type and one shape, except that scalars are broadcast.
Value apply(Function function, std::vector<Value> operands);
Value convert(const Value& x, DType type);
Value bitcast(const Value& x, DType type);

// An operand that may be a plain number, which then takes the type of the op's other operand.
struct Operand {
  Operand(Value array) : value(std::move(array)) {}  // NOLINT(google-explicit-constructor)
  Operand(double plain) : number(plain) {}           // NOLINT(google-explicit-constructor)

  std::optional<Value> value;
  double number = 0;
};
Value binary(Function function, const Operand& a, const Operand& b);
Value select(const Value& when, const Operand& then, const Operand& otherwise);

inline Value operator+(const Operand& a, const Operand& b) { return binary(Function::Add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) {
  return binary(Function::Subtract, a, b);
}
inline Value operator*(const Operand& a, const Operand& b) {
  return binary(Function::Multiply, a, b);
}
inline Value operator/(const Operand& a, const Operand& b) {
  return binary(Function::Divide, a, b);
}
inline Value operator%(const Operand& a, const Operand& b) {
  return binary(Function::Remainder, a, b);
}
inline Value operator&(const Operand& a, const Operand& b) { return binary(Function::And, a, b); }
inline Value operator|(const Operand& a, const Operand& b) { return binary(Function::Or, a, b); }
inline Value operator^(const Operand& a, const Operand& b) { return binary(Function::Xor, a, b); }
inline Value operator>>(const Operand& a, const Operand& b) {
  return binary(Function::ShiftRightLogical, a, b);
}
inline Value maximum(const Operand& a, const Operand& b) { return binary(Function::Maximum, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return binary(Function::Minimum, a, b); }
inline Value equal(const Operand& a, const Operand& b) { return binary(Function::Equal, a, b); }
inline Value not_equal(const Operand& a, const Operand& b) {
  return binary(Function::NotEqual, a, b);
}
inline Value less(const Operand& a, const Operand& b) { return binary(Function::Less, a, b); }
inline Value less_equal(const Operand& a, const Operand& b) {
  return binary(Function::LessEqual, a, b);
}
inline Value operator-(const Value& x) { return apply(Function::Negate, {x}); }
inline Value exponential(const Value& x) { return apply(Function::Exp, {x}); }
inline Value logarithm(const Value& x) { return apply(Function::Log, {x}); }
inline Value logistic(const Value& x) { return apply(Function::Logistic, {x}); }
inline Value square_root(const Value& x) { return apply(Function::Sqrt, {x}); }
inline Value rsqrt(const Value& x) { return apply(Function::Rsqrt, {x}); }

// Views, which move no data. Dimension i of a broadcast's operand becomes positions[i].
Value broadcast(const Value& x, const Dims& dims, const Dims& positions);
Value reshape(const Value& x, const Dims& dims);
Value transpose(const Value& x, const Dims& order);
Value slice(const Value& x, const Dims& starts, const Dims& limits, Dims steps = {});

Value reverse(const Value& x, const Dims& dimensions);
// Splits a dimension into all the windows of `size` that fit it, and the places in one.
Value windows(const Value& x, int64_t dimension, int64_t size, int64_t stride = 1,
              int64_t dilation = 1);

// Elements to add before, after and between those of a dimension. The first two may be negative.
struct Padding {
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;
};
Value pad(const Value& x, const Value& scalar, const std::vector<Padding>& paddings);

// Indexing, by integers of any type. Starts and gathered rows are clamped to the array; scattered
// rows that lie outside it are dropped. gather's result has the indices' dimensions, then a row's.
Value concatenate(const std::vector<Value>& pieces, int64_t dimension);
Value dynamic_slice(const Value& x, const std::vector<Value>& starts, const Dims& sizes);
Value dynamic_update_slice(const Value& x, const Value& update, const std::vector<Value>& starts);
Value gather(const Value& table, const Value& indices);
Value scatter_add(const Value& table, const Value& indices, const Value& rows);

// Sorts the last dimension of each payload by the keys, stably, and keeps the first `kept`
// elements. Keys have XLA's total order, in which -0 is below 0 and NaNs are at the ends.
struct SortKey {
  Value values;
  bool descends = false;
};
std::vector<Value> sort_by(const std::vector<SortKey>& keys, const std::vector<Value>& payloads,
                           std::optional<int64_t> kept = {});

Value reduce(Function reducer, const Value& x, Dims dimensions);
inline Value sum(const Value& x, const Dims& dimensions) {
  return reduce(Function::Add, x, dimensions);
}

// Products of f32 or bf16, summed in f32. The result has the left operand's type unless `result`
// says otherwise.
struct DotOptions {
  std::optional<DType> result;
  std::optional<Precision> precision;
};
Value dot(const Value& left, const Value& right, const DotDims& dims, DotOptions options = {});
// The last dimension of `left` by the first of `right`.
Value matmul(const Value& left, const Value& right, DotOptions options = {});

// Throws BadInput unless the groups hold every chip once.
void require_groups(const Groups& groups, int chips);

// Collectives. Mesh makes groups that follow the torus. Only those of an all-reduce may differ in
// size.
Value all_reduce(const Value& x, const Groups& groups, Function reducer = Function::Add);
Value all_gather(const Value& x, const Groups& groups, int64_t dimension = 0);
Value reduce_scatter(const Value& x, const Groups& groups, int64_t dimension = 0,
                     Function reducer = Function::Add);
// Cuts x along `split`, sends piece i to rank i, and joins what arrives along `join`.
Value all_to_all(const Value& x, const Groups& groups, int64_t split = 0, int64_t join = 0);
// A chip that is no pair's target gets zeros.
Value permute(const Value& x, const Groups& source_target_pairs);

// The same with uneven sizes, which count rows: places along dimension 0. An array has as many rows
// as the chip that needs most. Those that a chip does not need are ignored, or come out as zeros.
Value all_gather_v(const Value& x, const Groups& groups, const Dims& rows_by_rank);
Value reduce_scatter_v(const Value& x, const Groups& groups, const Dims& rows_by_rank,
                       Function reducer = Function::Add);
// x holds what the chip sends, by ascending target, and the result what it gets, by ascending
// source.
Value all_to_all_v(const Value& x, std::vector<Shipment> rows_by_pair);

// The gradients of the sum, over all chips, of the scalar `loss`.
std::vector<Value> gradients(const Value& loss, const std::vector<Value>& with_respect_to);
Value stop_gradient(const Value& x);
// Says that x is one value, copied across each group, so that its gradient is summed over them.
Value replicated(const Value& x, const Groups& groups);

}  // namespace podemu
