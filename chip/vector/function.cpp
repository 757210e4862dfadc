#include "chip/vector/function.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/errors.h"

namespace podemu {
namespace {

constexpr unsigned kFloats = 1;
constexpr unsigned kIntegers = 2;
constexpr unsigned kPred = 4;
constexpr unsigned kNumbers = kFloats | kIntegers;
constexpr unsigned kBits = kIntegers | kPred;
constexpr unsigned kAny = kNumbers | kPred;

// Assumed: a transcendental takes four ALU slots, and a division two more for its refinement.
constexpr int64_t kTranscendental = 4;
constexpr int64_t kDivision = 6;
constexpr int64_t kSeries = 16;  // Assumed, for a function that is a polynomial of some kind.

struct Facts {
  std::string_view name;
  int arity;
  unsigned types;
  int64_t alu_operations = 1;
};

constexpr std::array<Facts, std::to_underlying(Function::CountLeadingZeros) + 1> kFunctions{{
    {"convert", 1, kAny},
    {"bitcast-convert", 1, kNumbers, 0},
    {"negate", 1, kNumbers},
    {"abs", 1, kNumbers},
    {"floor", 1, kFloats},
    {"exponential", 1, kFloats, kTranscendental},
    {"log", 1, kFloats, kTranscendental},
    {"tanh", 1, kFloats, kTranscendental},
    {"logistic", 1, kFloats, kTranscendental + kDivision},
    {"sqrt", 1, kFloats, kDivision},
    {"rsqrt", 1, kFloats, kTranscendental},
    {"not", 1, kBits},
    {"add", 2, kNumbers},
    {"subtract", 2, kNumbers},
    {"multiply", 2, kNumbers},
    {"divide", 2, kNumbers, kDivision},
    {"remainder", 2, kNumbers, kDivision},
    {"maximum", 2, kAny},
    {"minimum", 2, kAny},
    {"and", 2, kBits},
    {"or", 2, kBits},
    {"xor", 2, kBits},
    {"shift-left", 2, kIntegers},
    {"shift-right-logical", 2, kIntegers},
    {"equal", 2, kAny},
    {"not-equal", 2, kAny},
    {"less", 2, kAny},
    {"less-equal", 2, kAny},
    {"select", 3, kAny},
    {"round-nearest-even", 1, kFloats},
    {"exponential-minus-one", 1, kFloats, kSeries},
    {"log-plus-one", 1, kFloats, kSeries},
    {"sine", 1, kFloats, kSeries},
    {"cosine", 1, kFloats, kSeries},
    {"erf", 1, kFloats, kSeries},
    {"tan", 1, kFloats, kSeries},
    {"cbrt", 1, kFloats, kSeries},
    {"asin", 1, kFloats, kSeries},
    {"acos", 1, kFloats, kSeries},
    {"sinh", 1, kFloats, kSeries},
    {"cosh", 1, kFloats, kSeries},
    {"asinh", 1, kFloats, kSeries},
    {"acosh", 1, kFloats, kSeries},
    {"atanh", 1, kFloats, kSeries},
    {"atan2", 2, kFloats, kSeries + kDivision},
    {"power", 2, kNumbers, kSeries},
    {"shift-right-arithmetic", 2, kIntegers},
    {"popcnt", 1, kIntegers},
    {"count-leading-zeros", 1, kIntegers},
}};

const Facts& facts(Function function) { return kFunctions[static_cast<size_t>(function)]; }

}  // namespace

std::string_view name(Function function) { return facts(function).name; }

std::optional<Function> function_named(std::string_view text) {
  const auto* found = std::ranges::find(kFunctions, text, &Facts::name);
  if (found == kFunctions.end()) return std::nullopt;
  return static_cast<Function>(found - kFunctions.begin());
}

int arity(Function function) { return facts(function).arity; }

int64_t alu_operations(Function function) { return facts(function).alu_operations; }

bool is_defined_on(Function function, DType type) {
  const unsigned whole = type == DType::Pred ? kPred : kIntegers;
  return (facts(function).types & (is_float(type) ? kFloats : whole)) != 0;
}

bool is_comparison(Function function) {
  return function >= Function::Equal && function <= Function::LessEqual;
}

bool is_reducer(Function function) {
  return function == Function::Add || function == Function::Multiply ||
         (function >= Function::Maximum && function <= Function::Xor);
}

double identity_of(Function reducer, DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (reducer) {
    case Function::Add:
    case Function::Or:
    case Function::Xor:
      return 0;
    case Function::Multiply:
      return 1;
    case Function::Maximum:
      return type == DType::Pred ? 0 : -kInfinity;
    case Function::Minimum:
      return kInfinity;
    case Function::And:
      return is_signed_integer(type) ? -1 : kInfinity;
    default:
      bug("only reducers are asked for an identity");
  }
}

}  // namespace podemu
