#include "ocs/faults/random_fault.h"

#include <array>

namespace podemu {

std::vector<Fault::Kind> possible_faults(const Footprint& slice) {
  using enum Fault::Kind;
  std::vector<Fault::Kind> kinds{Chip, Host, Cube, SlowChip, StuckChip};
  for (const Fault::Kind kind : {Link, SlowLink, LossyLink}) {
    if (slice.topology().chips() > 1) kinds.push_back(kind);
  }
  if (!slice.links_through(Part::of({})).empty()) kinds.push_back(Switch);
  return kinds;
}

Fault random_fault(Fault::Kind kind, const Footprint& slice, std::mt19937_64& dice) {
  constexpr std::array<double, 4> kSpeeds{0.1, 0.25, 0.5, 0.75};
  constexpr std::array<double, 3> kLosses{1e-4, 1e-3, 1e-2};
  const auto below = [&](size_t limit) { return static_cast<int>(dice() % limit); };
  Fault fault{kind};
  const Part::Kind part = part_kind(kind);
  if (part == Part::Kind::Switch) {
    fault.part = Part::of({below(kAxes), below(kSwitchesPerAxis)});
  } else if (part == Part::Kind::Cable) {
    const std::vector<Cable> cables = slice.topology().cables();
    const Cable& cable = cables[below(cables.size())];
    const Link end = below(2) == 0 ? cable.one_end : cable.other_end;
    fault.part = Part::cable(slice.pod_chip(end.chip), end.port());
  } else {
    fault.part = Part::around(slice.pod_chip({below(slice.topology().chips())}), part);
  }
  if (fault.only_slows()) {
    fault.share = kind == Fault::Kind::LossyLink ? kLosses[below(kLosses.size())]
                                                 : kSpeeds[below(kSpeeds.size())];
  }
  return fault;
}

}  // namespace podemu
