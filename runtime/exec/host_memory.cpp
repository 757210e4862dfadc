#include "runtime/exec/host_memory.h"

#include <algorithm>

#include "base/errors.h"
#include "base/host.h"
#include "base/text.h"
#include "runtime/exec/worker_pool.h"

namespace podemu {
namespace {

constexpr Bytes kProcessOverhead = kMiB * 16;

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
