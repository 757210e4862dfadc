#include <algorithm>
#include <map>
#include <ranges>

#include "runtime/hlo/importer.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

// Reads a comparator as a list of keys: a < b, or a < b || (a == b && ...), where a and b are the
// same function of the two elements. That covers all that JAX writes.
class Comparator {
 public:
  Comparator(const Site& site, const Values& arrays) : code_(site.callee()) {
    std::vector<Values> twice;
    for (const Value& array : arrays) twice.insert(twice.end(), 2, {array});
    values_ = site.importer.trace(code_, twice, true);
    number_by_form();
  }

  std::vector<SortKey> keys(const Dims& dims) const {
    std::vector<SortKey> found;
    for (const Instruction* rest = &code_.instructions[code_.root]; rest != nullptr;) {
      const Instruction* decides = rest;
      const Instruction* ties = nullptr;
      if (is(*rest, "or")) {
        decides = &code_.operand(*rest, 0);
        const Instruction& both = code_.operand(*rest, 1);
        if (!is(both, "and")) refuse();
        ties = &code_.operand(both, 0);
        rest = &code_.operand(both, 1);
      } else {
        rest = nullptr;
      }
      if (ties != nullptr && !(is_tie_of(*ties, *decides))) refuse();
      found.push_back(key_of(*decides, dims));
    }
    return found;
  }

 private:
  // Instructions have one form if they differ only in which element they take.
  struct Form {
    int number = 0;
    unsigned sides = 0;  // A bit for each of the two elements that it depends on.
  };

  static bool is(const Instruction& it, std::string_view opcode) {
    return it.opcode == opcode && it.operands.size() == 2;
  }

  [[noreturn]] static void refuse() {
    throw BadInput(
        "its comparator is not one key after another, each compared with LT or GT; sort by "
        "computed keys instead");
  }

  void number_by_form() {
    std::map<std::string, int> numbers;
    for (const Instruction& it : code_.instructions) {
      Form form;
      std::string text = fmt::format(
          "{} {}", it.opcode, it.type.arrays.empty() ? "" : name(it.type.arrays[0].shape.type));
      if (it.opcode == "parameter") {
        const int64_t number = Scanner(it.literal).integer();
        form.sides = 1U << number % 2;
        text += std::to_string(number / 2);
      } else {
        text += it.literal;
      }
      for (const auto& [attribute, value] : it.attributes.all) {
        if (attribute != "metadata") text += fmt::format(" {}={}", attribute, value);
      }
      for (const int operand : it.operands) {
        form.sides |= forms_[operand].sides;
        text += fmt::format(" {}", forms_[operand].number);
      }
      form.number = numbers.try_emplace(text, static_cast<int>(numbers.size())).first->second;
      forms_.push_back(form);
    }
  }

  bool compares_sides(const Instruction& it) const {
    if (!is(it, "compare")) return false;
    const Form& a = forms_[it.operands[0]];
    const Form& b = forms_[it.operands[1]];
    return a.number == b.number && a.sides * b.sides == 2;
  }

  bool is_tie_of(const Instruction& ties, const Instruction& decides) const {
    return compares_sides(ties) && compares_sides(decides) &&
           ties.attributes["direction"] == "EQ" &&
           forms_[ties.operands[0]].number == forms_[decides.operands[0]].number;
  }

  SortKey key_of(const Instruction& it, const Dims& dims) const {
    const std::string_view direction = it.attributes["direction"];
    if (!compares_sides(it) || (direction != "LT" && direction != "GT")) refuse();
    Value key = values_[it.operands[0]][0];
    if (key.dims() != dims) refuse();
    // Adding zero makes the two zeros one.
    if (is_float(key.type()) && it.attributes["type"] != "TOTALORDER") key = key + 0;
    return {key, (direction == "GT") == (forms_[it.operands[0]].sides == 1)};
  }

  const Computation& code_;
  std::vector<Values> values_;
  std::vector<Form> forms_;
};

Values sort_of(const Site& site) {
  require_dimensions("sort", {site.dimension()}, site[0].shape);
  const Dims order =
      joined(other_dims(site[0].shape.rank(), {site.dimension()}), {site.dimension()});
  Values arrays = site.arrays();
  for (Value& array : arrays) array = transpose(array, order);
  arrays = sort_by(Comparator(site, arrays).keys(arrays[0].dims()), arrays);
  for (Value& array : arrays) array = transpose(array, inverse_order(order));
  return arrays;
}

Values top_k(const Site& site) {
  const Value& x = site[0];
  if (site.shape().rank() == 0) throw BadInput("it needs an array of at least one dimension");
  const Value places = site.builder().iota({DType::S32, x.dims()}, x.shape.rank() - 1);
  return sort_by({{x, site.attributes()["largest"] != "false"}}, {x, places},
                 site.shape().dims.back());
}

}  // namespace

Rules sort_rules() { return {{"sort", sort_of}, {"topk", top_k}, {"TopK", top_k}}; }

}  // namespace podemu::hlo
