#include "runtime/workloads/test_data.h"

#include <algorithm>

#include "runtime/program/random.h"

namespace podemu {

TestData::TestData(ProgramBuilder& builder, DType type, uint64_t seed)
    : builder_(builder), type_(type), key_(random_key(builder, seed, 0)) {}

Value TestData::table(const std::vector<int64_t>& numbers) const {
  std::vector<double> entries(numbers.size());
  std::ranges::transform(numbers, entries.begin(),
                         [](int64_t number) { return static_cast<uint32_t>(number); });
  return builder_.constant(Tensor::of({DType::U32, {std::ssize(numbers)}}, entries));
}

Value TestData::on_this_chip(const std::vector<int64_t>& by_chip) const {
  return gather(table(by_chip), builder_.partition_id());
}

Value TestData::sum_of(const Value& first, const Value& end, const Value& position) const {
  return convert(level(end, position) - level(first, position), type_);
}

Value TestData::level(const Value& source, const Value& position) const {
  // bf16 holds whole numbers only up to 256, and a sum on 4,096 chips has 2,048 separate runs.
  const int bits = type_ == DType::BF16 ? (builder_.chips() <= 32 ? 4 : 1) : 12;
  return convert(random_bits(random_bits(key_, source), position) >> (32 - bits), DType::S32);
}

Program checking_program(int chips, const Shape& result, uint64_t seed,
                         const std::function<Value(const TestData&)>& expected) {
  ProgramBuilder check(chips);
  const Value given = check.parameter(result);
  const Value wrong = not_equal(given, expected(TestData(check, result.type, seed)));
  check.output(all_reduce(sum(convert(wrong, DType::F32), {0}), whole_slice(chips)));
  return check.program();
}

}  // namespace podemu
