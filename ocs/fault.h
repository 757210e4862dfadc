#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ici/link_health.h"

namespace podemu {

// What is wrong with which part of the fabric.
struct Fault {
  enum class Kind : uint8_t { Link, Switch, SlowLink, LossyLink };

  Kind kind = Kind::Link;
  std::string name;         // As users spell it.
  std::vector<Link> links;  // Both directions of each cable, ascending.
  Impairment impairment;    // Unless it kills them.

  bool kills() const { return kind == Kind::Link || kind == Kind::Switch; }
  bool is_like(const Fault& other) const { return kind == other.kind && links == other.links; }
};

// link:1,2,3:+x, ocs:x5, slow-link:1,2,3:+x:0.5 or lossy-link:1,2,3:+x:1e-4, in lower case. A
// repair may leave out the number at the end. Throws BadInput.
Fault parse_fault(std::string_view text, const Topology& topology, bool is_repair = false);

std::string fault_name(Link link, const Topology& topology);

}  // namespace podemu
