#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace podemu {

// XXH3 of 128 bits over the pieces in a row, as `xxhsum -H2` prints it.
std::string checksum_of(const std::vector<std::string_view>& pieces);

}  // namespace podemu
