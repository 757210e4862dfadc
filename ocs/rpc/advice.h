#pragma once

#include <string>

namespace podemu {

// Tells the user how to reach a controller from where they typed, with no secret in it. `address`
// is empty or a socket if it is on no network, and `job` may be empty.
std::string podctl_advice(const std::string& address, const std::string& job);

}  // namespace podemu
