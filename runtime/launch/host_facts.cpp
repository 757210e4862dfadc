#include "runtime/launch/host_facts.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <nlohmann/json.hpp>

#include <bit>

#include "base/host.h"
#include "base/text.h"
#include "chip/host_cpu.h"
#include "ici/transport/mpi_world.h"
#include "runtime/exec/host_memory.h"

namespace podemu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bytes, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Interface, address, network)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostFacts, name, build, mpi, instruction_set, cores, free_memory,
                                   free_shared_memory, interfaces)

namespace {

std::string dotted(in_addr_t address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address, text.data(), text.size());
}

// Those that MPI would use.
std::vector<Interface> own_interfaces() {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return {};
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = all; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    const in_addr_t address =
        reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr;
    const in_addr_t mask =
        reinterpret_cast<const sockaddr_in*>(entry->ifa_netmask)->sin_addr.s_addr;
    interfaces.push_back(
        {dotted(address), fmt::format("{}/{}", dotted(address & mask), std::popcount(mask))});
  }
  freeifaddrs(all);
  return interfaces;
}

}  // namespace

HostFacts HostFacts::here() {
  const HostShare share = HostShare::here(0, 1, true);
  return {share.name,
          build_name(),
          mpi_library(),
          std::string(podemu::name(best_instruction_set())),
          static_cast<int>(share.threads),
          share.free,
          podemu::free_shared_memory(),
          own_interfaces()};
}

std::optional<HostFacts> HostFacts::found_in(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    try {
      return nlohmann::json::parse(line).get<HostFacts>();
    } catch (const nlohmann::json::exception&) {
      continue;
    }
  }
  return std::nullopt;
}

std::string HostFacts::as_line() const { return nlohmann::json(*this).dump() + "\n"; }

}  // namespace podemu
