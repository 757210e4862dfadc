#include "ici/timing/progress.h"

namespace podemu {

Picoseconds Progress::start_of(int round, const LinkModel::Price& price) const {
  if (round == schedule_.rounds()) return price.time();
  const int phase = schedule_.phase_of(round);
  const Rounds rounds = schedule_.phases()[phase].rounds;
  const Picoseconds start = phase == 0 ? Picoseconds{} : price.phase_ends[phase - 1];
  return start +
         (price.phase_ends[phase] - start) * (round - rounds.first) / (rounds.end - rounds.first);
}

Picoseconds Progress::elapsed(const LinkModel::Price& price) const {
  const Picoseconds start = start_of(round_, price);
  return start + ((start_of(round_ + 1, price) - start) * done_ + Picoseconds{kWhole / 2}) / kWhole;
}

void Progress::advance(const LinkModel::Price& price, Picoseconds time) {
  const Picoseconds reached = elapsed(price) + time;
  while (start_of(round_ + 1, price) <= reached) ++round_;
  const Picoseconds start = start_of(round_, price);
  done_ = static_cast<int64_t>(((reached - start) * kWhole).count /
                               (start_of(round_ + 1, price) - start).count);
}

Picoseconds Progress::finish_round(const LinkModel::Price& price) {
  const Picoseconds left = start_of(round_ + 1, price) - elapsed(price);
  done_ = kWhole;
  return left;
}

}  // namespace podemu
