#include "base/host.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/checksum.h"
#include "base/files.h"

namespace podemu {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string_view version() { return PODEMU_VERSION; }

std::string build_name() {
  return fmt::format("{} ({:.8})", version(), checksum_of({*map_file("/proc/self/exe")}));
}

}  // namespace podemu
