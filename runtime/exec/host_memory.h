#pragma once

#include <string>

#include "base/units.h"

namespace podemu {

struct HostNeed {
  Bytes for_each_chip;
  Bytes for_each_thread;
};

// A host's part of a job, and the memory that it has for it.
struct HostShare {
  std::string name;
  int64_t chips = 0;
  int64_t threads = 0;  // That may run chips.
  Bytes free;

  static HostShare here(int64_t chips, int64_t processes, bool have_started);

  // Throws BadInput unless the chips fit. The kernel would let them start, and kill them later.
  void require_room(const HostNeed& need) const;

  void serialize(auto& archive) { archive(name, chips, threads, free); }
};

}  // namespace podemu
