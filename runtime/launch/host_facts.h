#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.h"

namespace podemu {

struct Interface {
  std::string address;  // IPv4.
  std::string network;  // As 10.1.0.0/16.

  bool operator==(const Interface&) const = default;
};

// What a host says of itself when it is called. As text, any version can read it.
struct HostFacts {
  std::string name;
  std::string build;
  std::string mpi;
  std::string instruction_set;
  int cores = 1;
  Bytes free_memory;
  Bytes free_shared_memory;
  std::vector<Interface> interfaces;

  static HostFacts here();
  // The text may have other lines too, such as a shell's greeting.
  static std::optional<HostFacts> found_in(std::string_view text);
  std::string as_line() const;
};

}  // namespace podemu
