#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "chip/host_cpu.h"
#include "reference.h"

namespace podemu::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor f32_bits(const std::vector<uint32_t>& bits) {
  Tensor tensor{{DType::F32, {std::ssize(bits)}}, std::vector<std::byte>(4 * bits.size())};
  std::memcpy(tensor.data.data(), bits.data(), tensor.data.size());
  return tensor;
}

Numbers product_of(const Tensor& left, const Tensor& right, Precision precision) {
  return run_on_chip({left, right},
                     [&](const auto& in) { return matmul(in[0], in[1], {DType::F32, precision}); })
      .values();
}

// The function applied to each of `values`, or to each pair, by the chip and by the reference.
std::pair<Numbers, Numbers> both_ways(Function function, DType type, const Numbers& values) {
  const int64_t count = std::ssize(values);
  ProgramBuilder builder(1);
  const Value x = builder.parameter({type, {count}});
  builder.output(arity(function) == 1 ? apply(function, {x})
                                      : binary(function, broadcast(x, {count, count}, {0}),
                                               broadcast(x, {count, count}, {1})));
  const std::vector<OnChips> inputs{{Tensor::of(x.shape, values).values()}};
  return {run_on_pod("1x1x1", builder.program(), inputs)[0][0],
          interpret(builder.program(), inputs)[0][0]};
}

}  // namespace

// CTest runs this suite on the bf16 path, where the CPU has it, and again on each fallback.
TEST_SUITE_BEGIN("numerics");

TEST_CASE("a cap on the instruction set reaches the fallback") {
  if (std::getenv("ONEDNN_MAX_CPU_ISA") != nullptr) CHECK_FALSE(host_multiplies_bf16());
  MESSAGE("running on ", std::string(name(best_instruction_set())));
}

TEST_CASE("f32 rounds to bf16 as measured on a v4") {
  const std::vector<uint32_t> given{0x3f808000, 0x3f818000, 0x7f7fffff, 0x007fffff,
                                    0x807fffff, 0x7f800001, 0xffc12345, 0xff800000};
  const Numbers rounded{0x3f80, 0x3f82, 0x7f80, 0x0000, 0x8000, 0x7fc0, 0x7fc0, 0xff80};
  CHECK(run_on_chip({f32_bits(given)}, [](const auto& in) {
          return bitcast(convert(in[0], DType::BF16), DType::U16);
        }).values() == rounded);

  // The MXU rounds its operands in the same way. Times one, nothing else happens to them.
  Tensor column = f32_bits(given);
  column.shape.dims = {8, 1};
  const Numbers products =
      product_of(column, Tensor::of({DType::F32, {1, 1}}, {1}), Precision::Default);
  CHECK(Numbers(products.begin(), products.begin() + 5) == Numbers{1, 1.015625, kInfinity, 0, 0});
  CHECK(std::isnan(products[5]));
}

TEST_CASE("f32 to an integer truncates and saturates, and NaN gives the largest") {
  const Tensor given = Tensor::of({DType::F32, {6}}, {2.9, -2.9, 3e9, -3e9, kNan, kInfinity});
  const auto as = [&](DType type) {
    return run_on_chip({given}, [&](const auto& in) { return convert(in[0], type); }).values();
  };
  CHECK(as(DType::S32) == Numbers{2, -2, 2147483647, -2147483648.0, 2147483647, 2147483647});
  CHECK(as(DType::U32) == Numbers{2, 0, 3e9, 0, 4294967295, 4294967295});
  CHECK(as(DType::S8) == Numbers{2, -2, 127, -128, 127, 127});
}

TEST_CASE("a product gives what a real TPU gave at default precision") {
  const Shape shape{DType::F32, {2, 2}};
  const Numbers result =
      product_of(Tensor::of(shape, {0.3744, 0.1656, 0.4707, 0.1663}),
                 Tensor::of(shape, {0.3946, 0.1186, 0.1569, 0.3145}), Precision::Default);
  CHECK(result == Tensor::of(shape, {0.17405128, 0.09669876, 0.21180916, 0.10805416}).values());
}

TEST_CASE("the MXU has no subnormals, and one NaN in bf16") {
  const auto bits_of = [](DType operands, DType result, uint32_t left, uint32_t right) {
    const bool is_wide = operands == DType::F32;
    // Large enough for every fast path.
    const auto filled = [&](uint32_t bits) {
      Tensor matrix =
          f32_bits(std::vector<uint32_t>(is_wide ? 256 : 128, is_wide ? bits : bits | bits >> 16));
      matrix.shape = {operands, {16, 16}};
      return matrix;
    };
    return run_on_chip({filled(left), filled(right)},
                       [&](const auto& in) {
                         return bitcast(matmul(in[0], in[1], {result, Precision::Highest}),
                                        result == DType::F32 ? DType::U32 : DType::U16);
                       })
        .values();
  };
  for (const DType operands : {DType::BF16, DType::F32}) {
    for (const DType result : {DType::BF16, DType::F32}) {
      CHECK(bits_of(operands, result, 0x00400000, 0x7e000000) == Numbers(256, 0));
      CHECK(bits_of(operands, result, 0x1d800000, 0x1d800000) == Numbers(256, 0));
    }
    CHECK(bits_of(operands, DType::BF16, 0x7f800000, 0) == Numbers(256, 0x7fc0));
  }
}

TEST_CASE("each precision has the error of its passes") {
  Dice dice(1);
  ProgramBuilder builder(1);
  const Value left = builder.parameter({DType::F32, {33, 200}});
  const Value right = builder.parameter({DType::F32, {200, 47}});
  builder.output(matmul(left, right));
  const std::vector<OnChips> inputs{{dice.reals(left.shape.elements())},
                                    {dice.reals(right.shape.elements())}};
  const Numbers exact = interpret(builder.program(), inputs)[0][0];
  const auto error = [&](Precision precision) {
    return largest_difference(run_on_pod("1x1x1", builder.program(), inputs, precision)[0][0],
                              exact);
  };
  CHECK(error(Precision::Default) > 1e-2);
  CHECK(error(Precision::Default) < 1e-1);
  CHECK(error(Precision::High) > 3e-5);
  CHECK(error(Precision::High) < 3e-4);
  CHECK(error(Precision::Highest) < 2e-5);
}

TEST_CASE("products are right across tiles, in every layout and type") {
  Dice dice(2);
  for (int trial = 0; trial < 40; ++trial) {
    CAPTURE(trial);
    const int64_t m = dice.one_of<int64_t>({1, 7, 130, 600});
    const int64_t k = dice.one_of<int64_t>({1, 2, 33, 257});
    const int64_t n = dice.one_of<int64_t>({1, 16, 141, 530});
    const bool flip_left = dice.between(0, 1) == 1;
    const bool flip_right = dice.between(0, 1) == 1;
    const std::vector<DType> types{DType::BF16, DType::F32};
    const Numbers a = dice.whole_numbers(m * k, -3, 3);
    const Numbers b = dice.whole_numbers(k * n, -3, 3);
    const DotOptions options{dice.one_of(types), static_cast<Precision>(dice.between(0, 2))};
    const Tensor result = run_on_chip(
        {Tensor::of({dice.one_of(types), flip_left ? Dims{k, m} : Dims{m, k}}, a),
         Tensor::of({dice.one_of(types), flip_right ? Dims{n, k} : Dims{k, n}}, b)},
        [&](const auto& in) {
          return dot(in[0], in[1], {{flip_left ? 0 : 1}, {flip_right ? 1 : 0}}, options);
        });
    Numbers expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t j = 0; j < k; ++j) {
        expected[i] += a[flip_left ? j * m + i / n : i / n * k + j] *
                       b[flip_right ? i % n * k + j : j * n + i % n];
      }
    }
    CHECK(largest_difference(result.values(), Tensor::of(result.shape, expected).values()) == 0);
  }
}

TEST_CASE("float functions are right over their whole range") {
  const Numbers values{-kInfinity, -1e30, -100, -20, -2.5, -1, -1e-3, 0,         1e-20, 0.3,
                       1,          2,     9,    50,  88,   89, 1e30,  kInfinity, kNan};
  for (auto function = Function::Negate; function < Function::Select;
       function = static_cast<Function>(static_cast<int>(function) + 1)) {
    if (!is_defined_on(function, DType::F32)) continue;
    Numbers actual;
    Numbers exact;
    std::tie(actual, exact) = both_ways(function, DType::F32, values);
    for (size_t i = 0; i < actual.size(); ++i) {
      const double expected = static_cast<float>(exact[i]);
      const bool close = std::isfinite(expected) &&
                         std::abs(actual[i] - expected) <= 4e-7 * std::abs(expected) + 2e-38;
      CHECK_MESSAGE(
          (close || actual[i] == expected || (std::isnan(expected) && std::isnan(actual[i]))),
          std::string(name(function)), " case ", i, ": ", actual[i], " for ", expected);
    }
  }
}

TEST_CASE("integer functions wrap as in XLA") {
  const Numbers values{-kInfinity, -129, -7, -1, 0, 1, 2, 7, 8, 16, 31, 32, 100, 40000, kInfinity};
  for (const DType type :
       {DType::Pred, DType::S8, DType::S16, DType::S32, DType::U8, DType::U16, DType::U32}) {
    for (auto function = Function::Negate; function < Function::Select;
         function = static_cast<Function>(static_cast<int>(function) + 1)) {
      if (!is_defined_on(function, type)) continue;
      const auto [actual, exact] = both_ways(function, type, values);
      CHECK_MESSAGE(actual == exact, std::string(name(function)), " on ", std::string(name(type)));
    }
  }
}

TEST_CASE("every bf16 op rounds, but a sum keeps 32 bits until its end") {
  const Tensor ones = Tensor::of({DType::BF16, {1000}}, Numbers(1000, 1));
  CHECK(run_on_chip({ones}, [](const auto& in) { return in[0] + 256 - 256; }).values()[0] == 0);
  CHECK(run_on_chip({ones}, [](const auto& in) { return sum(in[0], {0}); }).values()[0] == 1000);
}

TEST_CASE("reductions are right for rows and columns of every length") {
  Dice dice(3);
  for (const Dims& dims : std::vector<Dims>{
           {3, 2}, {5, 15}, {70, 17}, {2100, 33}, {3, 8192}, {35, 8193}, {2, 40000}, {40000, 2}}) {
    ProgramBuilder builder(1);
    const Value x = builder.parameter({DType::F32, dims});
    for (const Function reducer : {Function::Add, Function::Minimum}) {
      for (const Dims& over : std::vector<Dims>{{0}, {1}, {0, 1}})
        builder.output(reduce(reducer, x + 2, over));
    }
    builder.output(x - broadcast(reduce(Function::Maximum, x, {1}), dims, {0}));
    const std::vector<OnChips> inputs{{dice.whole_numbers(product(dims), 1, 50)}};
    CHECK_MESSAGE(
        run_on_pod("1x1x1", builder.program(), inputs) == interpret(builder.program(), inputs),
        to_string(dims));
  }
}

TEST_SUITE_END();

}  // namespace podemu::test
