#pragma once

#include <string>
#include <vector>

#include "ocs/pod/part.h"

namespace podemu {

struct PodSpec {
  int cubes = kCubesInPod;
  std::vector<std::string> faults;  // Physical ones that it has from the start, unknown to anyone.

  bool operator==(const PodSpec&) const = default;
};

}  // namespace podemu
