#pragma once

#include "ici/timing/link_model.h"

namespace podemu {

// How far a collective has come, in terms that hold in any state of the fabric: a round, and the
// share of it that is done. Each round has an equal share of its phase's time, since links do not
// wait for a round's end where they have more to send.
class Progress {
 public:
  // `schedule` must outlive this, and have a round. Prices are of the whole of it.
  explicit Progress(const Schedule& schedule) : schedule_(schedule) {}

  // The one in flight, or that was finished last.
  int round() const { return round_; }
  // How long it would have taken to come this far at this price.
  Picoseconds elapsed(const LinkModel::Price& price) const;

  // By less than is left.
  void advance(const LinkModel::Price& price, Picoseconds time);
  // Returns how long that takes.
  Picoseconds finish_round(const LinkModel::Price& price);

 private:
  static constexpr int64_t kWhole = int64_t{1} << 40;

  Picoseconds start_of(int round, const LinkModel::Price& price) const;

  const Schedule& schedule_;
  int round_ = 0;
  int64_t done_ = 0;  // Out of kWhole.
};

}  // namespace podemu
