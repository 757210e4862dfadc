#include "support.h"

#include <cmath>
#include <limits>

#include "base/errors.h"
#include "ici/slice.h"
#include "runtime/exec/pod.h"

namespace podemu::test {
namespace {

const std::chrono::minutes kPatience{1};

}  // namespace

std::vector<OnChips> run_on_pod(const std::string& slice, const Program& program,
                                const std::vector<OnChips>& inputs, Precision precision) {
  return run_on_pod(parse_slice(slice), program, inputs, precision);
}

std::vector<OnChips> run_on_pod(const Topology& slice, const Program& program,
                                const std::vector<OnChips>& inputs, Precision precision) {
  const auto world = join_world(kPatience);
  Pod pod(*world, slice);
  std::vector<Handle> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::vector<Tensor> tensors;
    for (const Numbers& numbers : inputs[i])
      tensors.push_back(Tensor::of(program.parameters[i], numbers));
    arguments.push_back(pod.put(tensors));
  }
  std::vector<OnChips> results;
  for (const Handle handle : pod.execute(pod.load(program, precision), arguments)) {
    OnChips& result = results.emplace_back();
    for (int chip = 0; chip < program.chips; ++chip)
      result.push_back(pod.get(handle, {chip}).values());
  }
  return results;
}

Tensor run_on_chip(const std::vector<Tensor>& inputs,
                   const std::function<Value(const std::vector<Value>&)>& build) {
  const auto world = join_world(kPatience);
  Pod pod(*world, parse_slice("1x1x1"));
  ProgramBuilder builder(1);
  std::vector<Value> parameters;
  std::vector<Handle> arguments;
  for (const Tensor& input : inputs) {
    parameters.push_back(builder.parameter(input.shape));
    arguments.push_back(pod.put({input}));
  }
  builder.output(build(parameters));
  return pod.get(pod.execute(pod.load(builder.program()), arguments)[0], {0});
}

std::string complaint_of(const std::function<void()>& act) {
  try {
    act();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "nothing was refused";
}

bool mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return true;
  MESSAGE("the text was: ", text);
  return false;
}

Numbers Dice::reals(int64_t count) {
  Numbers numbers(count);
  for (double& number : numbers) number = real();
  return numbers;
}

Numbers Dice::whole_numbers(int64_t count, int64_t low, int64_t high) {
  Numbers numbers(count);
  for (double& number : numbers) number = static_cast<double>(between(low, high));
  return numbers;
}

Dims Dice::order(int64_t count) {
  Dims order = dim_range(0, count);
  for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

double largest_difference(const Numbers& a, const Numbers& b) {
  constexpr double kWorst = std::numeric_limits<double>::infinity();
  if (a.size() != b.size()) return kWorst;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i])
      largest = std::isnan(a[i] - b[i]) ? kWorst : std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

}  // namespace podemu::test
