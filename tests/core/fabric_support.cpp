#include "fabric_support.h"

#include <fmt/format.h>

#include "ici/distances.h"
#include "ici/switches.h"
#include "ocs/faults/fault.h"
#include "runtime/program/mesh.h"

namespace podemu::test {

Topology random_slice(Dice& dice) {
  const auto length = [&] { return dice.between(1, 5); };
  switch (dice.between(0, 7)) {
    case 0:
      return parse_slice(dice.one_of<std::string>({"1x1x2", "2x2x1", "2x2x2", "2x2x4", "2x4x4"}));
    case 1:
      return parse_slice(dice.one_of<std::string>({"4x4x4", "4x4x8", "4x4x8-twisted"}));
    case 2:
      return parse_slice(dice.one_of<std::string>({"2x2x4", "2x4x4", "3x3x6", "6x3", "4x8"}) +
                         "-twisted-torus");
    case 3:
      return randomly_switched(dice.between(0, 2) == 0 ? "4x4x8" : "4x4x4", dice);
    default:
      const Coord extent{static_cast<int>(length() + 1), static_cast<int>(length()),
                         static_cast<int>(length())};
      return parse_slice(fmt::format("{}x{}x{}-torus", extent[0], extent[1], extent[2]));
  }
}

Topology randomly_switched(const std::string& slice, Dice& dice) {
  const Topology plain = parse_slice(slice);
  std::vector<Cable> cables = plain.cables();
  std::erase_if(cables, [&](const Cable& cable) { return switch_of(plain, cable.one_end); });
  for (int number = 0; number < kAxes * kSwitchesPerAxis; ++number) {
    const std::vector<Link> ports = links_through(plain, {number % kAxes, number / kAxes});
    const Dims order = dice.order(std::ssize(ports));
    const bool is_dark = dice.between(0, 9) == 0;
    for (size_t i = 0; i < order.size() && !is_dark; i += 2)
      cables.push_back({ports[order[i]], ports[order[i + 1]]});
  }
  return {slice + "-custom", plain.extent(), cables, true};
}

LinkHealth health_with(const Topology& topology, const std::vector<std::string>& faults) {
  const Footprint slice(std::make_shared<Topology>(topology));
  std::vector<Fault> parsed;
  parsed.reserve(faults.size());
  for (const std::string& fault : faults) parsed.push_back(parse_fault(fault, slice));
  return link_health(parsed, slice);
}

std::vector<std::string> random_faults(const Topology& topology, int most, Dice& dice) {
  const std::vector<Cable> cables = topology.cables();
  std::vector<std::string> faults;
  for (int64_t left = cables.empty() ? 0 : dice.between(0, most); left > 0; --left) {
    const Link link = dice.one_of(cables).one_end;
    const Switch optical{static_cast<int>(dice.between(0, 2)),
                         static_cast<int>(dice.between(0, 15))};
    const std::string name = fault_name(link, topology);
    faults.push_back(dice.one_of<std::string>(
        {name, name, links_through(topology, optical).empty() ? name : "ocs:" + to_string(optical),
         "slow-" + name + ":0." + std::to_string(dice.between(1, 9)), "lossy-" + name + ":1e-2"}));
    if (unreachable_chip(topology, health_with(topology, faults).dead)) faults.pop_back();
  }
  return faults;
}

Groups random_groups(const Topology& topology, bool may_differ, Dice& dice) {
  const auto divisor_of = [&](int64_t number) {
    Dims divisors = dim_range(1, number);
    std::erase_if(divisors, [&](int64_t divisor) { return number % divisor != 0; });
    return dice.one_of(divisors);
  };
  const int64_t a = divisor_of(topology.chips());
  const int64_t b = divisor_of(topology.chips() / a);
  if (dice.between(0, 2) > 0) {
    const Mesh mesh(topology, {{"a", a}, {"b", b}, {"c", topology.chips() / a / b}});
    return mesh.groups(dice.one_of<Mesh::Axes>(
        {{"a"}, {"c"}, {"c", "a"}, {"b", "c"}, {"a", "b", "c"}, {"c", "b", "a"}}));
  }
  Groups groups;
  int64_t room = 0;
  for (const int64_t chip : dice.order(topology.chips())) {
    if (room == 0) {
      groups.emplace_back();
      room = may_differ ? dice.between(1, 12) : a;
    }
    groups.back().push_back({static_cast<int32_t>(chip)});
    --room;
  }
  return groups;
}

std::shared_ptr<const Schedule> schedule_of(const Topology& topology, CollectiveKind kind,
                                            Bytes size, Algorithm algorithm,
                                            const std::optional<Groups>& groups) {
  return make_schedule(topology, {kind, Function::Add, DType::F32, size.count / 4, algorithm},
                       groups.value_or(whole_slice(topology.chips())));
}

LinkModel::Price price_of(const Topology& topology, const std::shared_ptr<const Schedule>& schedule,
                          const std::vector<std::string>& faults, bool is_balanced) {
  const LinkSpeed speed;
  const LinkHealth health = health_with(topology, faults);
  const Tables tables =
      make_tables(topology, {.is_balanced = is_balanced}, health, speed, {&schedule, 1});
  CHECK(tables.check().is_deadlock_free());
  return LinkModel(speed, health, *schedule, tables.carriage(0)).price();
}

}  // namespace podemu::test
