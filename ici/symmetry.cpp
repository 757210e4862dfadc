#include "ici/symmetry.h"

namespace podemu {

Symmetry::Symmetry(const Topology& topology, const std::vector<ChipId>& shifts)
    : class_of_(topology.chips(), -1) {
  for (ChipId chip; chip.value < topology.chips(); ++chip.value) {
    if (class_of(chip) >= 0) continue;
    for (const ChipId shift : shifts) class_of_[topology.shifted(shift, chip).value] = classes();
    representatives_.push_back(chip);
  }
}

Symmetry Symmetry::none(const Topology& topology) { return {topology, {ChipId{0}}}; }

Symmetry Symmetry::full(const Topology& topology) {
  if (!topology.is_torus()) return none(topology);
  Symmetry symmetry;
  symmetry.class_of_.assign(topology.chips(), 0);
  symmetry.representatives_ = {ChipId{0}};
  return symmetry;
}

// One test settles a whole coset of the shifts that have been found so far.
Symmetry Symmetry::narrowed(const Topology& topology,
                            const std::function<bool(ChipId shift)>& holds) const {
  enum class Verdict : uint8_t { Open, Holds, Fails };
  std::vector<Verdict> verdicts(topology.chips());
  std::vector<ChipId> shifts{ChipId{0}};
  verdicts[0] = Verdict::Holds;
  for (ChipId shift; shift.value < topology.chips(); ++shift.value) {
    if (!includes(shift) || verdicts[shift.value] != Verdict::Open) continue;
    if (!holds(shift)) {
      for (const ChipId found : shifts)
        verdicts[topology.shifted(found, shift).value] = Verdict::Fails;
      continue;
    }
    for (size_t next = 0; next < shifts.size(); ++next) {
      const ChipId sum = topology.shifted(shifts[next], shift);
      if (verdicts[sum.value] == Verdict::Holds) continue;
      verdicts[sum.value] = Verdict::Holds;
      shifts.push_back(sum);
    }
  }
  return {topology, shifts};
}

}  // namespace podemu
