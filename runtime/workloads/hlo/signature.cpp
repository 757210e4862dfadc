#include "runtime/workloads/hlo/signature.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "runtime/hlo/devices.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;
using hlo::Instruction;
using hlo::Module;
using hlo::Scanner;

void move_to_chips(Sharding& sharding, const Module& module) {
  for (std::shared_ptr<const Split>& split : sharding.splits) {
    if (!split || module.device_chips.empty()) continue;
    auto moved = std::make_shared<Split>(*split);
    for (const auto [chip, block] : std::views::zip(module.device_chips, split->of_chip))
      moved->of_chip[chip.value] = block;
    split = std::move(moved);
  }
}

// `sharding` is the text of the attribute.
std::vector<Signature::Array> arrays_of(const Module& module, const Instruction& it,
                                        std::string_view sharding) {
  return module.at(it, [&] {
    std::vector<std::optional<Sharding>> shardings{Sharding()};
    if (module.chips() > 1)
      shardings = hlo::read_shardings(sharding, static_cast<int>(module.chips()));
    if (shardings.size() == 1) shardings.resize(it.type.arrays.size(), auto(shardings[0]));
    if (shardings.size() != it.type.arrays.size())
      shardings.assign(it.type.arrays.size(), std::nullopt);
    std::vector<Signature::Array> arrays;
    const std::string label = module.label_of(it);
    for (const auto [array, own] : std::views::zip(it.type.arrays, shardings)) {
      if (own && own->splits.size() > array.shape.dims.size())
        throw BadInput("its sharding has more dimensions than it has");
      if (own) move_to_chips(*own, module);
      arrays.push_back({array.shape, own, label});
    }
    return arrays;
  });
}

// The partitioner drops the results' shardings, but XLA dumps the module just before it too.
std::string result_sharding(const Module& module) {
  const auto of_root = [](const Module& any) {
    return std::string(any.main().instructions[any.main().root].attributes["sharding"]);
  };
  const fs::path file = fs::absolute(module.file);
  const std::string name = file.filename();
  if (!name.contains("after_spmd-partitioning")) return of_root(module);
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(file.parent_path(), unreadable)) {
    const std::string other = entry.path().filename();
    if (other.starts_with(name.substr(0, name.find('.') + 1)) &&
        other.ends_with("before_spmd-partitioning.txt")) {
      const std::string sharding = of_root(Module::read(entry.path()));
      return sharding.empty() ? "{replicated}" : sharding;  // As the partitioner takes it.
    }
  }
  return of_root(module);
}

// The place among an instruction's arrays of the one at an index such as {} or {3}.
int array_at(const Instruction& it, const Dims& index) {
  const std::vector<int>& ends = it.type.element_ends;
  const bool is_known =
      index.empty() || (index.size() == 1 && index[0] >= 0 && index[0] < std::ssize(ends));
  const int place = !is_known || index.empty() || index[0] == 0 ? 0 : ends[index[0] - 1];
  if (!is_known || place >= std::ssize(it.type.arrays))
    throw BadInput("it aliases {}, which is no array of '{}'", to_string(index), it.name);
  return place;
}

bool lie_alike(const Signature::Array& a, const Signature::Array& b, int chips) {
  if (a.shard != b.shard || a.sharding.has_value() != b.sharding.has_value()) return false;
  const StateArray first = a.placed();
  const StateArray second = b.placed();
  return std::ranges::all_of(std::views::iota(0, chips), [&](int chip) {
    return first.origin({chip}) == second.origin({chip});
  });
}

// JAX and XLA pair any two arrays of one size, such as a loss with a counter. That saves the same
// memory, but says nothing of what the caller passes next.
void pair_in_order(Signature& signature, const std::set<int>& donated, int chips) {
  const auto fits_at = [&](size_t first) {
    return std::ranges::equal(donated, std::span(signature.results).subspan(first, donated.size()),
                              [&](int parameter, const Signature::Array& result) {
                                return lie_alike(signature.parameters[parameter], result, chips);
                              });
  };
  std::vector<int> firsts;
  for (size_t first = 0; firsts.size() < 2 && first + donated.size() <= signature.results.size();
       ++first) {
    if (fits_at(first)) firsts.push_back(static_cast<int>(first));
  }
  using enum Signature::Pairing;
  signature.pairing = firsts.empty() ? Doubtful : (firsts.size() == 1 ? Sure : FirstOfSeveral);
  if (!firsts.empty()) signature.updates.clear();
  std::set<int> taken = std::views::values(signature.updates) | std::ranges::to<std::set>();
  int result = firsts.empty() ? 0 : firsts[0];
  for (const int parameter : donated) {
    for (int next = result; !taken.contains(parameter) && next < std::ssize(signature.results);
         ++next) {
      if (signature.results[next].shard != signature.parameters[parameter].shard ||
          signature.updates.contains(next))
        continue;
      signature.updates[next] = parameter;
      taken.insert(parameter);
      result = next + 1;
    }
  }
}

}  // namespace

Signature::Signature(const Module& module) {
  const hlo::Computation& main = module.main();
  const Instruction& root = main.instructions[main.root];
  std::vector<int> firsts;  // Of each parameter's arrays.
  for (const int place : main.parameters) {
    const Instruction& parameter = main.instructions[place];
    firsts.push_back(static_cast<int>(parameters.size()));
    parameters.append_range(arrays_of(module, parameter, parameter.attributes["sharding"]));
  }
  results = arrays_of(module, root, result_sharding(module));

  // (3, {}) or (3, {}, may-alias)
  const auto parameter_in = [&](Scanner& in) {
    in.expect("(");
    const int64_t number = in.integer();
    in.expect(",");
    if (number < 0 || number >= std::ssize(firsts))
      throw BadInput("it aliases parameter {}, which it has not", number);
    const int place =
        firsts[number] + array_at(main.instructions[main.parameters[number]], in.integers());
    in.until("");
    in.expect(")");
    return place;
  };
  const auto each_in = [&](std::string_view attribute, auto use) {
    if (!module.attributes.has(attribute)) return;
    Scanner in(module.attributes[attribute]);
    module.at(root, [&] { in.each("{}", [&] { use(in); }); });
  };
  std::set<int> donated;
  each_in("input_output_alias", [&](Scanner& in) {
    const int result = array_at(root, in.integers());
    in.expect(":");
    const int parameter = updates[result] = parameter_in(in);
    donated.insert(parameter);
    // JAX pairs only arrays of one sharding.
    if (!results[result].sharding) results[result].sharding = parameters[parameter].sharding;
  });
  each_in("buffer_donor", [&](Scanner& in) { donated.insert(parameter_in(in)); });
  if (!donated.empty()) pair_in_order(*this, donated, static_cast<int>(module.chips()));
}

}  // namespace podemu
