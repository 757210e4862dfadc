#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "ici/fabric.h"
#include "ici/timing/link_queues.h"
#include "runtime/course/step_load.h"

namespace podemu {

// One state of the fabric: its checked tables, and what a program's collectives cost on it.
struct PricedFabric {
  LinkHealth health;
  std::shared_ptr<const Tables> tables;
  std::shared_ptr<const StepLoad> load;
  std::vector<LinkModel::Price> prices;  // By schedule.
  std::vector<LinkClaim> claims;
};

inline Picoseconds slowed(Picoseconds time, double pace) {
  return pace == 1 ? time
                   : Picoseconds{static_cast<Int128>(static_cast<double>(time.count) / pace)};
}

// What the parts of a program's step cost, and how they follow each other.
//
// All chips run the same steps and meet in each collective, so one clock stands for the TensorCores
// of all: that of the slowest. A second stands for their SparseCores.
class StepPricer {
 public:
  // The references must outlive this. `typical` are by lookup, for steps whose ids are not known.
  StepPricer(const Hardware& hardware, const Topology& topology, const Routing& routing,
             const Executable& executable, std::vector<IdCounts> typical = {});

  const Hardware& hardware() const { return hardware_; }
  const Executable& executable() const { return executable_; }

  const StepLoad& typical_load() const { return *typical_; }
  std::shared_ptr<const StepLoad> load_of(std::vector<IdCounts> counts) const;

  // Routes and prices a fabric that is connected. The latest few are kept. Throws BadInput if a
  // user's routes could deadlock.
  std::shared_ptr<const PricedFabric> fabric(const LinkHealth& health);
  // The same tables, with the prices for another load, if there is one.
  std::shared_ptr<const PricedFabric> fabric(const LinkHealth& health,
                                             const std::shared_ptr<const StepLoad>& load);

  // When a step ends. `compute` says that of each kernel, given its time at full speed and when it
  // is ready to start, and `communicate` of each collective.
  using Compute = std::function<Picoseconds(Picoseconds work, Picoseconds ready)>;
  using Communicate = std::function<Picoseconds(int step, Picoseconds ready)>;
  struct StepEnd {
    Picoseconds time;
    Picoseconds exchanging;  // For how much of it a lookup's exchange was under way.
  };
  StepEnd end_of_step(const StepLoad& load, Picoseconds start, const Compute& compute,
                      const Communicate& communicate) const;
  // While nothing changes. `pace` is the share of its speed that the slowest chip has.
  Picoseconds steady_step_time(const PricedFabric& fabric, double pace = 1) const;
  // In such a step, when each of the program's steps ends.
  std::vector<Picoseconds> steady_ends(const PricedFabric& fabric, double pace = 1) const;
  Picoseconds compute_time() const;

 private:
  PricedFabric priced(const LinkHealth& health, Tables tables) const;
  void price_schedule(PricedFabric& fabric, int number) const;

  const Hardware& hardware_;
  const Topology& topology_;
  const Routing& routing_;
  const Executable& executable_;
  std::shared_ptr<const StepLoad> typical_;
  std::list<std::shared_ptr<const PricedFabric>> latest_;
  std::vector<std::shared_ptr<const PricedFabric>> repriced_;  // All for one load.
};

}  // namespace podemu
