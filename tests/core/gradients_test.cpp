#include <cmath>
#include <map>

#include "reference.h"

namespace podemu::test {
namespace {

using Rule = std::function<Value(const Value& x, const Value& y)>;

constexpr int kChips = 4;
const Groups kPairs{{{0}, {2}}, {{3}, {1}}};

Value index_constant(const Value& like, const Dims& dims, const Numbers& values) {
  return like.builder->constant(Tensor::of({DType::S32, dims}, values));
}

// x and y are f32[4,6], between 0.5 and 2.5.
std::map<std::string, Rule> rules() {
  using V = const Value&;
  return {
      {"arithmetic", [](V x, V y) { return (x * y - y) / (x + 3) + -x; }},
      {"remainder", [](V x, V y) { return x * 3 % y; }},
      {"exponentials",
       [](V x, V y) {
         return exponential(x) + logarithm(y) * logistic(x) + apply(Function::Tanh, {y});
       }},
      {"roots", [](V x, V y) { return square_root(x) * rsqrt(y); }},
      {"choices",
       [](V x, V y) {
         return maximum(x, y) * minimum(x, 1.5) + select(less(x, y), x, y * y) +
                apply(Function::Abs, {x - y});
       }},
      {"views",
       [](V x, V y) {
         return transpose(reshape(x, {2, 3, 4}), {2, 0, 1}) *
                broadcast(reshape(slice(y, {1, 0}, {4, 6}, {2, 2}), {2, 3}), {4, 2, 3}, {1, 2});
       }},
      {"concatenate", [](V x, V y) { return concatenate({x, y, x}, 1); }},
      {"windows",
       [](V x, V y) {
         const Value one = index_constant(x, {}, {1});
         return dynamic_update_slice(x, dynamic_slice(y, {one, one + 7}, {2, 3}), {one + 1, one});
       }},
      {"rows",
       [](V x, V y) {
         return scatter_add(x, index_constant(x, {3}, {1, 9, 1}),
                            gather(y, index_constant(x, {3}, {7, 0, 0})));
       }},
      {"reductions", [](V x, V y) { return sum(x * y, {0}) * reduce(Function::Maximum, y, {0}); }},
      {"matmul", [](V x, V y) { return matmul(x, transpose(y, {1, 0})); }},
      {"general dot",
       [](V x, V y) {
         return dot(reshape(x, {2, 3, 2, 2}), reshape(y, {2, 2, 2, 3}), {{1, 3}, {3, 0}, {2}, {1}});
       }},
      {"all-reduce", [](V x, V y) { return all_reduce(x, kPairs) * y; }},
      {"all-gather", [](V x, V y) { return all_gather(x * y, kPairs, 1); }},
      {"reduce-scatter", [](V x, V y) { return reduce_scatter(x * y, kPairs, 1); }},
      {"all-to-all", [](V x, V y) { return all_to_all(x * y, kPairs, 1, 0); }},
      {"uneven blocks",
       [](V x, V y) {
         return all_gather_v(slice(reduce_scatter_v(x * y, kPairs, {1, 3}), {0, 0}, {3, 6}), kPairs,
                             {3, 2});
       }},
      {"all-to-all-v",
       [](V x, V y) { return all_to_all_v(x * y, {{{0}, {1}, 1}, {{0}, {2}, 3}, {{3}, {1}, 2}}); }},
      {"permute", [](V x, V y) { return permute(x, {{{0}, {1}}, {{1}, {3}}}) * y; }},
  };
}

Program loss_program(const Rule& rule, bool with_gradients) {
  ProgramBuilder builder(kChips);
  const Value x = builder.parameter({DType::F32, {4, 6}});
  const Value y = builder.parameter({DType::F32, {4, 6}});
  const Value z = rule(x, y);
  // Unequal weights, so that a gradient in the wrong place shows.
  const Value weights =
      reshape(builder.iota({DType::F32, {z.shape.elements()}}, 0) * 0.1, z.dims());
  const Value loss = sum(z * (weights + convert(builder.partition_id(), DType::F32)),
                         dim_range(0, z.shape.rank()));
  for (const Value& result : with_gradients ? gradients(loss, {x, y}) : std::vector{loss})
    builder.output(result);
  return builder.program();
}

}  // namespace

TEST_CASE("each op's gradient agrees with finite differences") {
  for (const auto& entry : rules()) {
    Dice dice(5);
    std::vector<OnChips> inputs(2, OnChips(kChips, Numbers(24)));
    for (OnChips& input : inputs) {
      for (Numbers& numbers : input)
        std::ranges::generate(numbers, [&] { return 1.5 + dice.real(); });
    }
    const Program forward = loss_program(entry.second, false);
    const auto loss_with = [&](double& element, double change) {
      element += change;
      const OnChips losses = interpret(forward, inputs)[0];
      element -= change;
      return losses[0][0] + losses[1][0] + losses[2][0] + losses[3][0];
    };
    const std::vector<OnChips> slopes =
        run_on_pod("2x2x1", loss_program(entry.second, true), inputs, Precision::Highest);
    double worst = 0;
    for (int at = 0; at < 2 * kChips * 24; ++at) {
      constexpr double kStep = 0x1p-22;
      double& element = inputs[at % 2][at / 2 % kChips][at / 2 / kChips];
      const double expected =
          (loss_with(element, kStep) - loss_with(element, -kStep)) / (2 * kStep);
      const double error =
          largest_difference({slopes[at % 2][at / 2 % kChips][at / 2 / kChips]}, {expected});
      worst = std::max(worst, error / (1 + std::abs(expected)));
    }
    CHECK_MESSAGE(worst < 1e-5, entry.first);
  }
}

TEST_CASE("a replicated value's gradient is summed, and a stopped one is zero") {
  ProgramBuilder builder(kChips);
  const Value x = builder.parameter({DType::F32, {}});
  const Value chip = convert(builder.partition_id(), DType::F32);
  builder.output(gradients(replicated(x, kPairs) * chip + stop_gradient(x * x), {x})[0]);
  CHECK(run_on_pod("2x2x1", builder.program(), {{{5}, {5}, {5}, {5}}})[0] ==
        OnChips{{2}, {4}, {2}, {4}});
}

}  // namespace podemu::test
