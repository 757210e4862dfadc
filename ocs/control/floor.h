#pragma once

#include <optional>
#include <vector>

#include "ocs/control/ledger.h"

namespace podemu {

// Which chips are sick, and who has the others, as far as the controller knows.
class Floor {
 public:
  struct Tenant {
    enum class Kind : uint8_t { Slice, Standby, Promise };

    Kind kind = Kind::Slice;
    int job = 0;
    ChipMask chips = 0;
  };

  // Faults with the ids in `endured` do not count.
  explicit Floor(const Ledger& ledger, const std::set<int>& endured = {});

  int cubes() const { return static_cast<int>(sick_.size()); }
  ChipMask sick(int cube) const { return sick_[cube]; }
  bool is_sick(const Room& room, const Site& site) const;
  const std::vector<Tenant>& tenants(int cube) const { return tenants_[cube]; }

  void add(const Site& site, const Room& room, Tenant::Kind kind, int job);
  void remove(Tenant::Kind kind, int job);

  // Fills the vacancies of `site` with free healthy chips, or with those promised to `job`. A small
  // slice goes to the fullest cube that has room, which keeps others whole.
  std::optional<Site> complete(Site site, const Room& room, int job) const;

 private:
  std::vector<ChipMask> sick_;
  std::vector<std::vector<Tenant>> tenants_;
};

}  // namespace podemu
