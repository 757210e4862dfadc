#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "runtime/program/builder.h"

namespace podemu::test {

using Numbers = std::vector<double>;
using OnChips = std::vector<Numbers>;  // One array for each chip.

// Runs a program on a slice, in this process. `inputs` are by parameter, the outcome by result.
std::vector<OnChips> run_on_pod(const std::string& slice, const Program& program,
                                const std::vector<OnChips>& inputs,
                                Precision precision = Precision::Default);

std::vector<OnChips> run_on_pod(const Topology& slice, const Program& program,
                                const std::vector<OnChips>& inputs,
                                Precision precision = Precision::Default);

// The same on one chip, for bit patterns that a double would not keep.
Tensor run_on_chip(const std::vector<Tensor>& inputs,
                   const std::function<Value(const std::vector<Value>&)>& build);

// What the message of the BadInput that `act` throws says, or that it threw none.
std::string complaint_of(const std::function<void()>& act);
bool mentions(const std::string& text, const std::string& part);

// Seeded, and the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  double real() { return static_cast<double>(between(-(1 << 20), 1 << 20)) / (1 << 20); }
  Numbers reals(int64_t count);
  Numbers whole_numbers(int64_t count, int64_t low, int64_t high);
  Dims order(int64_t count);

  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

double largest_difference(const Numbers& a, const Numbers& b);

}  // namespace podemu::test
