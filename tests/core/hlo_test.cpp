#include <fmt/format.h>

#include "ici/slice.h"
#include "runtime/compile/executable.h"
#include "runtime/hlo/devices.h"
#include "runtime/hlo/import.h"
#include "support.h"

namespace podemu::test {
namespace {

// It has some of each kind of syntax.
constexpr std::string_view kSample = R"(HloModule sample, num_partitions=4

FileNames
1 "/home/model.py"

FileLocations
1 {file_name_id=1 function_name_id=1 line=12}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

%add (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %sum = f32[] add(f32[] %a, f32[] %b)
}

below {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT is = pred[] compare(a, b), direction=LT, type=TOTALORDER
}

body {
  state = (s32[], f32[2,4]{1,0}) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  x = f32[2,4] get-tuple-element(state), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  row = f32[1,4] dynamic-slice(x, i, one), dynamic_slice_sizes={1,4}
  y = f32[2,4] dynamic-update-slice(x, row, one, i)
  ROOT t = (s32[], /*index=1*/f32[2,4]) tuple(next, y)
}

test {
  state = (s32[], f32[2,4]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  three = s32[] constant(3)
  ROOT goes = pred[] compare(i, three), direction=LT
}

ENTRY main {
  x = f32[2,4]{1,0} parameter(0), sharding={devices=[2,1,2]<=[4] last_tile_dim_replicate}
  zero = f32[] constant(0)
  start = s32[] constant(0)
  first = (s32[], f32[2,4]) tuple(start, x)
  last = (s32[], f32[2,4]) while(first), condition=test, body=body
  y = f32[2,4] get-tuple-element(last), index=1
  summed = f32[2,4] all-reduce(y), channel_id=1, replica_groups=[2,2]<=[2,2]T(1,0), use_global_device_ids=true, to_apply=%add
  all = f32[4,4] all-gather(summed), channel_id=2, replica_groups=mesh['a'=2,'b'=2] {'b'}, dimensions={0}, use_global_device_ids=true
  sorted = f32[4,4] sort(all), dimensions={0}, to_apply=below
  places = s32[3,1] constant({ {3}, {0}, {9} })
  rows = f32[3,4] gather(sorted, places), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,4}
  added = f32[4,4] scatter(all, places, rows), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
  padded = f32[6,6] pad(added, zero), padding=1_1x-1_0_1
  pooled = f32[3,6] reduce-window(padded, zero), window={size=2x3 stride=2x1 pad=0_0x1_1}, to_apply=add
  image = f32[1,3,6] reshape(pooled)
  cut = f32[2,3] slice(all), slice={[0:4:2], [1:4]}
  kernel = f32[2,3,2] broadcast(cut), dimensions={0,1}
  filtered = f32[1,2,5] convolution(image, kernel), window={size=2}, dim_labels=bf0_oi0->bf0
  ROOT square = f32[1,2,2] dot(filtered, filtered), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}, metadata={op_name="jit(f)/dot" stack_frame_id=1}
}
)";

Program imported(std::string_view text, int chips) {
  return hlo::to_program(hlo::Module::parse(std::string(text), "step.hlo"), chips).program;
}

std::string complaint_about(std::string_view text, int chips = 1) {
  return complaint_of([&] { imported(text, chips); });
}

std::string entry(std::string_view lines, std::string_view before = "",
                  std::string_view header = "") {
  return fmt::format("HloModule m{}\n{}ENTRY main {{\n{}\n}}\n", header, before, lines);
}

std::string replaced(std::string_view text, std::string_view old, std::string_view fresh) {
  return std::string(text).replace(text.find(old), old.size(), fresh);
}

std::vector<std::vector<int>> groups_in(std::string_view text, std::string_view device_ids = "") {
  std::vector<std::vector<int>> numbers;
  for (const auto& group :
       hlo::read_groups({{{"replica_groups", text}, {"device_ids", device_ids}}}, 8)) {
    numbers.emplace_back();
    for (const ChipId chip : group) numbers.back().push_back(chip.value);
  }
  return numbers;
}

}  // namespace

TEST_CASE("every notation for groups gives the same groups") {
  const std::vector<std::vector<int>> columns{{0, 4}, {1, 5}, {2, 6}, {3, 7}};
  CHECK(groups_in("{{0,4},{1,5},{2,6},{3,7}}") == columns);
  CHECK(groups_in("[4,2]<=[2,4]T(1,0)") == columns);
  CHECK(groups_in("mesh['x'=2,'y'=4] {'x'}") == columns);
  CHECK(groups_in("mesh['x'=8] {'x':(1)2}") == columns);
  CHECK(groups_in("mesh['x'=4,'y'=2]", "([2,4]T(1,0)) {'y'}") == columns);
  CHECK(groups_in("mesh['x'=4,'y'=2]", "(0,4,1,5,2,6,3,7) {'y'}") == columns);
  CHECK(groups_in("mesh['x'=2,'y'=2,'z'=2] {'z','x'}") ==
        std::vector<std::vector<int>>{{0, 4, 1, 5}, {2, 6, 3, 7}});
  CHECK(groups_in("{}") == groups_in("[1,8]<=[8]"));
}

TEST_CASE("replicas exchange as partitions do") {
  const std::string text = entry(R"(
    id = u32[] replica-id()
    none = u32[] partition-id()
    ten = u32[] constant(10)
    other = u32[] add(id, ten)
    swapped = (u32[], u32[]) all-to-all(id, other), replica_groups={{0,1},{3,2}}
    shared = u32[] collective-broadcast(other), replica_groups={{2,0,3}}
    ROOT all = ((u32[], u32[]), u32[], u32[]) tuple(swapped, shared, none))",
                                 "", ", replica_count=4");
  CHECK(run_on_pod("2x2x1", imported(text, 4), {}) == std::vector<OnChips>{{{0}, {10}, {13}, {3}},
                                                                           {{1}, {11}, {12}, {2}},
                                                                           {{12}, {0}, {12}, {12}},
                                                                           {{0}, {0}, {0}, {0}}});
}

TEST_CASE("errors name the line and the op, and all that is unsupported comes at once") {
  CHECK(
      mentions(complaint_about(replaced(kSample, "f32[6,6] pad", "f32[6,7] pad"), 4),
               "step.hlo, line 55, pad 'padded': it gives f32[6,6], and is declared as f32[6,7]"));
  CHECK(mentions(complaint_about(replaced(kSample, "add(i, one)", "add(i, two)"), 4),
                 "line 29: no instruction called 'two'"));
  CHECK(mentions(complaint_about(kSample, 8), "is for 4 chips, and the slice has 8"));
  CHECK(mentions(complaint_about("module @jit_f {}"), "StableHLO"));
  CHECK(mentions(complaint_about(entry("c = f32[99] constant({...})")), "left out of the text"));
  const std::string all = complaint_about(entry(R"(x = c64[4] parameter(0)
    f = c64[4] fft(x), fft_type=FFT
    l = f32[4] custom-call(f), custom_call_target="lapack_spotrf_ffi")"));
  for (const char* part :
       {"c64, 2 times from line 3", "fft, on line 4", "lapack_spotrf_ffi, on line 5"})
    CHECK(mentions(all, part));
}

TEST_CASE("arrays are named after their lines of Python") {
  CHECK(imported(kSample, 4).nodes.back().label == "jit(f)/dot (model.py:12)");
}

TEST_CASE("a loop gives the same values, written out or not") {
  const auto counting = [](int64_t trips) {
    const std::string text = replaced(kSample, "constant(3)", fmt::format("constant({})", trips));
    return imported(text, 4);
  };
  const auto nested_in = [](const Program& program) {
    int64_t trips = 0;
    for (const Step& step : compile(program, parse_slice("2x2x1"), {}).steps)
      trips += step.nested.programs.empty() ? 0 : step.nested.repeats;
    return trips;
  };
  const std::vector<OnChips> inputs{OnChips(4, {1, 2, 3, 4, 5, 6, 7, 8})};
  CHECK(nested_in(counting(3)) == 0);
  CHECK(nested_in(counting(5000)) == 5000);
  CHECK(run_on_pod("2x2x1", counting(3), inputs) == run_on_pod("2x2x1", counting(5000), inputs));
}

TEST_CASE("text that nests or multiplies without bound is refused at a stated limit") {
  const std::string deep(100'000, '(');
  CHECK(mentions(complaint_about(entry("x = " + deep)), "nested more than 64"));
  CHECK(
      mentions(complaint_about(entry("x = f32[] constant(0), a=" + deep)), "nested more than 64"));
  CHECK(mentions(complaint_about(entry("x = f32[4294967296,4294967296] iota(), iota_dimension=0")),
                 "beyond a chip's HBM"));
  const auto calls = [](int depth, int each) {
    std::string text = "c0 { x = () parameter(0) }\n";
    for (int level = 1; level <= depth; ++level) {
      text += fmt::format("c{} {{ x0 = () parameter(0)\n", level);
      for (int call = 1; call <= each; ++call)
        text += fmt::format("x{} = () call(x0), to_apply=c{}\n", call, level - 1);
      text += "}\n";
    }
    return entry(fmt::format("x = () tuple()\ny = () call(x), to_apply=c{}", depth), text);
  };
  CHECK(mentions(complaint_about(calls(1000, 1)), "calls are nested more than 64"));
  CHECK(mentions(complaint_about(calls(40, 2)), "more than 4000000 ops"));
}

// Any other exception, or a crash, fails it.
TEST_CASE("a damaged module is refused, or else runs") {
  for (size_t length = 0; length + 2 < kSample.size(); ++length)
    CHECK(complaint_about(kSample.substr(0, length), 4).starts_with("step.hlo, line "));

  const std::vector<std::string> numbers{
      "0", "1", "2", "3", "-1", "7", "4294967296", "281474976710656", "", "1,1"};
  const std::vector<std::string> words{"f32",
                                       "s32",
                                       "pred",
                                       "u64",
                                       "x",
                                       "zero",
                                       "add",
                                       "all",
                                       "i",
                                       "state",
                                       "first",
                                       "body",
                                       "test",
                                       "tuple",
                                       "reduce",
                                       "call",
                                       "conditional",
                                       "map",
                                       "clamp",
                                       "topk",
                                       "reverse",
                                       "bitcast",
                                       "bitcast-convert",
                                       "select-and-scatter",
                                       "concatenate",
                                       "all-to-all"};
  const char* given = std::getenv("PODEMU_FUZZ_TRIALS");
  int ran = 0;
  for (int trial = 0; trial < (given != nullptr ? std::stoi(given) : 10'000); ++trial) {
    Dice dice(trial);
    std::string text(kSample);
    for (int64_t changes = dice.between(1, 2); changes > 0; --changes) {
      size_t first = dice.between(0, std::ssize(text) - 1);
      size_t end = first + 1;
      const auto kind = [&](size_t at) {
        return std::isdigit(text[at]) != 0 ? 1 : (std::isalpha(text[at]) != 0 ? 2 : 0);
      };
      while (kind(first) != 0 && first > 0 && kind(first - 1) == kind(first)) --first;
      while (kind(first) != 0 && end < text.size() && kind(end) == kind(first)) ++end;
      text.replace(first, end - first,
                   kind(first) == 2 ? dice.one_of(words) : dice.one_of(numbers));
    }
    CAPTURE(trial);
    complaint_of([&] {
      const Program program = imported(text, 4);
      const Executable executable = compile(program, parse_slice("2x2x1"), {});
      const bool is_brief =
          total_size(executable.hbm_at_peak()) < kMiB &&
          std::ranges::all_of(
              executable.steps, [](const Step& step) { return step.nested.programs.empty(); });
      if (!is_brief) return;
      std::vector<OnChips> inputs;
      inputs.reserve(program.parameters.size());
      for (const Shape& shape : program.parameters)
        inputs.emplace_back(4, dice.reals(shape.elements()));
      run_on_pod("2x2x1", program, inputs);
      ++ran;
    });
  }
  CHECK(ran > 100);
}

}  // namespace podemu::test
