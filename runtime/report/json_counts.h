#pragma once

#include <nlohmann/json.hpp>

#include <limits>

#include "ici/timing/link_bytes.h"
#include "ocs/faults/fault.h"

namespace podemu {

using Json = nlohmann::ordered_json;

// The keys that the reports of jobs and of `topo` share.
inline void add_link_bytes(const LinkBytes& bytes, const Topology& topology, Json& json) {
  const auto number = [](Int128 count) {
    return count <= std::numeric_limits<int64_t>::max() ? Json(static_cast<int64_t>(count))
                                                        : Json(static_cast<double>(count));
  };
  json["link_bytes_total"] = number(bytes.total());
  json["link_bytes_max"] = number(bytes.most());
  json["busiest_link"] = bytes.most() > 0 ? Json(fault_name(bytes.busiest(), topology)) : Json();
}

}  // namespace podemu
