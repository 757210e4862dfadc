#pragma once

#include <functional>

#include "runtime/program/builder.h"

namespace podemu {

// Data that follows from a formula, so that what each chip should end up with does too. Sources are
// numbers, which a workload gives to its chips as it likes.
class TestData {
 public:
  TestData(ProgramBuilder& builder, DType type, uint64_t seed);

  Value positions(int64_t count) const { return builder_.iota({DType::U32, {count}}, 0); }
  // As u32.
  Value table(const std::vector<int64_t>& numbers) const;
  Value on_this_chip(const std::vector<int64_t>& by_chip) const;

  // The data of sources `first` up to `end`, summed. The sum telescopes, so it needs no loop, and
  // it is exact in any order: every partial sum is a whole number that the type can hold.
  Value sum_of(const Value& first, const Value& end, const Value& position) const;
  Value of(const Value& source, const Value& position) const {
    return sum_of(source, source + 1, position);
  }

 private:
  Value level(const Value& source, const Value& position) const;

  ProgramBuilder& builder_;
  DType type_;
  Value key_;
};

// A workload's check: counts the elements of its one result that differ from `expected`.
Program checking_program(int chips, const Shape& result, uint64_t seed,
                         const std::function<Value(const TestData&)>& expected);

}  // namespace podemu
