#pragma once

#include <string>
#include <string_view>

namespace podemu {

std::string host_name();

std::string_view version();
// The version, and a hash of this program's file: "0.4.0 (1f0c22a9)".
std::string build_name();

}  // namespace podemu
