#include <cmath>
#include <limits>

#include "base/text.h"
#include "runtime/hlo/importer.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

Value absolute(const Value& x) { return apply(Function::Abs, {x}); }
Value floor_of(const Value& x) { return apply(Function::Floor, {x}); }

Values plain(const Site& site) {
  Function function = function_named(site.instruction.opcode).value();
  if (site[0].type() == DType::Pred && function == Function::Add) function = Function::Or;
  if (site[0].type() == DType::Pred && function == Function::Multiply) function = Function::And;
  return {apply(function, site.arrays())};
}

Values compare(const Site& site) {
  const bool is_total = site.attributes()["type"] == "TOTALORDER";
  const Value a = is_total ? in_total_order(site[0]) : site[0];
  const Value b = is_total ? in_total_order(site[1]) : site[1];
  const std::string_view direction = site.attributes().required("direction");
  if (direction == "EQ") return {equal(a, b)};
  if (direction == "NE") return {not_equal(a, b)};
  if (direction == "LT") return {less(a, b)};
  if (direction == "LE") return {less_equal(a, b)};
  if (direction == "GT") return {less(b, a)};
  if (direction == "GE") return {less_equal(b, a)};
  throw BadInput("'{}' is not a direction", excerpt(direction));
}

// Zeros and NaNs stay as they are.
Value with_sign_of(const Value& x, const Operand& positive, const Operand& negative) {
  const Value rest = select(less(0, x), positive, x);
  return is_float(x.type()) || is_signed_integer(x.type()) ? select(less(x, 0), negative, rest)
                                                           : rest;
}

Values round_away_from_zero(const Site& site) {
  const Value size = absolute(site[0]);
  const Value whole = floor_of(size);
  const Value is_past_half = less_equal(0.5, size - whole);
  const Value rounded = select(is_past_half, whole + 1, whole);
  return {with_sign_of(site[0], rounded, -rounded)};
}

// Between types of different widths, the narrow one has a last dimension for the parts of the wide.
Values bitcast_convert(const Site& site) {
  const DType from = site[0].type();
  const DType to = site.shape().type;
  if (width(from) == width(to)) return {bitcast(site[0], to)};
  const bool splits = width(from) > width(to);
  const DType wide = unsigned_type(splits ? from : to);
  const Dims dims = splits ? joined(site[0].dims(), {width(from) / width(to)}) : site[0].dims();
  const int64_t last = std::ssize(dims) - 1;
  const Value shifts = site.builder().iota({wide, dims}, last) *
                       static_cast<double>(8 * std::min(width(from), width(to)));
  const Value bits = convert(bitcast(site[0], unsigned_type(from)), wide);
  const Value moved = splits
                          ? broadcast(bits, dims, dim_range(0, last)) >> shifts
                          : reduce(Function::Or, binary(Function::ShiftLeft, bits, shifts), {last});
  return {bitcast(convert(moved, unsigned_type(to)), to)};
}

// The upper half of a product, by long multiplication of halves.
Values multiply_high(const Site& site) {
  const DType type = site[0].type();
  const auto half = static_cast<double>(4 * width(type));
  const Value a = bitcast(site[0], unsigned_type(type));
  const Value b = bitcast(site[1], unsigned_type(type));
  const auto lower = [&](const Value& x) { return x & (std::exp2(half) - 1); };
  const Values parts{lower(a), a >> half, lower(b), b >> half};
  const auto term = [&](int of_a, int of_b, const Value& carry) {
    return parts[of_a] * parts[2 + of_b] + carry;
  };
  const Value middle = term(1, 0, (parts[0] * parts[2]) >> half);
  const Value carry = term(0, 1, lower(middle)) >> half;
  Value high = term(1, 1, middle >> half) + carry;
  if (is_signed_integer(type)) {
    high = high - select(less(site[0], 0), b, 0);
    high = high - select(less(site[1], 0), a, 0);
  }
  return {bitcast(high, type)};
}

// Rounds to nearest even. What the exponent cannot hold becomes zero or infinite.
Values reduce_precision(const Site& site) {
  const DType type = site[0].type();
  const int64_t exponent = site.attributes().integer("exponent_bits");
  const int64_t mantissa = site.attributes().integer("mantissa_bits");
  if (!is_float(type) || exponent < 1 || mantissa < 0)
    throw BadInput("it needs floats, a bit of exponent, and no negative number of bits");
  const int64_t own_exponent = type == DType::F64 ? 11 : (type == DType::F16 ? 5 : 8);
  const auto dropped = static_cast<double>(8 * width(type) - 1 - own_exponent - mantissa);
  Value x = site[0];
  if (dropped > 0) {
    const Value bits = bitcast(x, unsigned_type(type));
    const Value is_odd = (bits >> dropped) & 1;
    const Value raised = bits + is_odd + (std::exp2(dropped - 1) - 1);
    x = bitcast(binary(Function::ShiftLeft, raised >> dropped, dropped), type);
  }
  if (exponent < own_exponent) {
    const double bias = std::exp2(exponent - 1) - 1;
    const Value size = absolute(x);
    const Value is_large = less_equal(std::exp2(bias + 1), size);
    const Value is_small = less(size, std::exp2(1 - bias));
    x = select(is_large, x * std::numeric_limits<double>::infinity(), x);
    x = select(is_small, x * 0, x);
  }
  return {select(equal(site[0], site[0]), x, site[0])};
}

}  // namespace

Rules elementwise_rules() {
  Rules rules{
      {"compare", compare},
      {"mulhi", multiply_high},
      {"bitcast-convert", bitcast_convert},
      {"reduce-precision", reduce_precision},
      {"round-nearest-afz", round_away_from_zero},
      {"copy", [](const Site& site) { return site.arrays(); }},
      {"convert", [](const Site& site) { return Values{convert(site[0], site.shape().type)}; }},
      {"ceil", [](const Site& site) { return Values{-floor_of(-site[0])}; }},
      {"sign", [](const Site& site) { return Values{with_sign_of(site[0], 1, -1)}; }},
      {"clamp",
       [](const Site& site) { return Values{minimum(maximum(site[1], site[0]), site[2])}; }},
      {"is-finite", [](const Site& site) {
         return Values{less(absolute(site[0]), std::numeric_limits<double>::infinity())};
       }}};
  for (auto number = std::to_underlying(Function::Negate);
       number <= std::to_underlying(Function::CountLeadingZeros); ++number) {
    if (const Function function{number}; !is_comparison(function))
      rules.emplace(name(function), plain);
  }
  return rules;
}

}  // namespace podemu::hlo
