#include "runtime/exec/pod.h"

#include "ici/slice.h"
#include "support.h"

namespace podemu::test {

// CTest also runs this alone under mpirun, where the chips are spread over three processes.
TEST_CASE("a pod serves commands on handles") {
  constexpr int kChips = 4;
  const Shape shape{DType::F32, {200'000}};  // Long enough to travel in pieces.
  const auto world = join_world(std::chrono::minutes(1));
  Pod pod(*world, parse_slice("2x2x1"));

  Dice dice(23);
  std::vector<Tensor> values(kChips);
  for (Tensor& value : values) value = Tensor::of(shape, dice.reals(shape.elements()));
  const Handle given = pod.put(values);
  const Handle total = pod.put_zeros(shape);

  ProgramBuilder builder(kChips);
  const Value sum_so_far = builder.parameter(shape);
  builder.update(sum_so_far,
                 sum_so_far + permute(builder.parameter(shape),
                                      {{{0}, {1}}, {{1}, {2}}, {{2}, {3}}, {{3}, {0}}}));
  const int program = pod.load(builder.program());
  CHECK(pod.execute(program, {total, given}) == std::vector{total});
  for (int chip = 0; chip < kChips; ++chip) {
    CHECK(pod.get(given, {chip}) == values[chip]);
    CHECK(pod.get(total, {(chip + 1) % kChips}) == values[chip]);
  }

  CHECK(mentions(complaint_of([&] { pod.execute(program, {total, total}); }), "pass a copy"));
  CHECK(mentions(complaint_of([&] { pod.execute(program, {total}); }), "takes 2 arguments"));
  CHECK(mentions(complaint_of([&] { pod.get(total, {kChips}); }), "no chip 4"));
  pod.free(given);
  CHECK(mentions(complaint_of([&] { pod.execute(program, {total, given}); }), "was freed"));
  CHECK(pod.get(total, {0}) == values[3]);
}

}  // namespace podemu::test
