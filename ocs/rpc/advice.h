#pragma once

#include <string>

namespace podemu {

// Tells the user how to reach a controller from where they typed, with no secret in it. One of its
// addresses may be empty, and so may `job`.
std::string podctl_advice(const std::string& socket, const std::string& network_address,
                          const std::string& job);

}  // namespace podemu
