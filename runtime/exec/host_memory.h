#pragma once

#include <string>

#include "base/units.h"

namespace podemu {

// A host's part of a job, and the memory that it has for it.
struct HostShare {
  std::string name;
  int64_t chips = 0;
  int64_t processes = 0;  // That have yet to start.
  Bytes free;

  static HostShare here(int64_t chips, int64_t processes);

  // Throws BadInput unless the chips fit. The kernel would let them start, and kill them later.
  void require_room(Bytes for_each_chip) const;

  void serialize(auto& archive) { archive(name, chips, processes, free); }
};

}  // namespace podemu
