#include "runtime/exec/host_memory.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>

#include "base/errors.h"
#include "base/host.h"
#include "base/text.h"
#include "runtime/exec/worker_pool.h"

namespace podemu {
namespace {

constexpr Bytes kProcessOverhead = kMiB * 16;

Bytes free_host_memory() {
  int64_t available = std::numeric_limits<int64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes)
      available = kibibytes * kKiB.count;
  }
  // A container or a batch job may be held to less, by its control group or one above it.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    for (std::filesystem::path group = line.substr(3);; group = group.parent_path()) {
      std::ifstream file("/sys/fs/cgroup" / group.relative_path() / "memory.max");
      if (int64_t limit = 0; file >> limit) available = std::min(available, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return {available};
}

}  // namespace

HostShare HostShare::here(int64_t chips, int64_t processes, bool have_started) {
  const int64_t threads = processes * CoreShare::among(static_cast<int>(processes)).threads;
  const Bytes free = free_host_memory() - kProcessOverhead * (have_started ? 0 : processes);
  return {host_name(), chips, threads, std::max(free, Bytes{})};
}

void HostShare::require_room(const HostNeed& need) const {
  const Bytes needed = need.for_each_chip * chips + need.for_each_thread * threads;
  if (needed > free) {
    throw BadInput(
        "the job needs {} of host memory for {} on {}, and {} is free; use a smaller job or more "
        "hosts, or `podemu predict` for the times alone",
        to_string(needed), counted(chips, "chip"), name, to_string(free));
  }
}

}  // namespace podemu
