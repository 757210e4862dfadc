#include "base/host.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <limits>
#include <thread>

#include "base/checksum.h"
#include "base/files.h"

namespace podemu {
namespace {

// None on a machine that has more than the set can hold.
cpu_set_t own_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

// What a control group uses that the kernel cannot drop, as it can cached files.
int64_t held_by(const std::filesystem::path& group) {
  std::ifstream statistics(group / "memory.stat");
  int64_t held = 0;
  std::string name;
  for (int64_t bytes = 0; statistics >> name >> bytes;)
    held += name == "anon" || name == "shmem" ? bytes : 0;
  return held;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool is_host_name(std::string_view text) {
  constexpr size_t kLongest = 253;
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  return !text.empty() && text.size() <= kLongest && text[0] != '-' &&
         std::ranges::all_of(text, is_allowed);
}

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
      const std::filesystem::path folder = "/sys/fs/cgroup" / group.relative_path();
      std::ifstream file(folder / "memory.max");
      if (int64_t limit = 0; file >> limit)
        available = std::min(available, limit - held_by(folder));
      if (!group.has_relative_path()) break;
    }
  }
  return {available};
}

Bytes free_shared_memory() {
  std::error_code unreadable;
  const std::filesystem::space_info space = std::filesystem::space("/dev/shm", unreadable);
  return {unreadable ? 0 : static_cast<int64_t>(space.available)};
}

int usable_cores() {
  const cpu_set_t cores = own_cores();
  return std::max(1, CPU_COUNT(&cores) > 0 ? CPU_COUNT(&cores)
                                           : static_cast<int>(std::thread::hardware_concurrency()));
}

std::string name_of_cores() {
  std::string boot;
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot)) boot = host_name();
  const cpu_set_t cores = own_cores();
  return checksum_of({boot, {reinterpret_cast<const char*>(&cores), sizeof cores}});
}

std::string_view version() { return PODEMU_VERSION; }

std::string build_name() {
  return fmt::format("{} ({:.8})", version(), checksum_of({*map_file("/proc/self/exe")}));
}

}  // namespace podemu
