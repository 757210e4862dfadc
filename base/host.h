#pragma once

#include <string>
#include <string_view>

#include "base/units.h"

namespace podemu {

std::string host_name();
// Or an IPv4 address. No program would take it for a flag.
bool is_host_name(std::string_view text);

Bytes free_host_memory();
Bytes free_shared_memory();

int usable_cores();
// Equal for processes that may use the same cores of the same machine, whatever their hosts are
// called.
std::string name_of_cores();

std::string_view version();
// The version, and a hash of this program's file: "0.4.0 (1f0c22a9)".
std::string build_name();

}  // namespace podemu
