#include "runtime/launch/roster.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "runtime/launch/shares.h"

namespace podemu {

using namespace std::chrono_literals;

Roster::Roster(std::filesystem::path hostfile, std::chrono::milliseconds hang_timeout)
    : hostfile_(std::move(hostfile)),
      hang_timeout_(hang_timeout),
      listed_(read_hostfile(hostfile_)) {}

int Roster::planned_processes(int chips) const {
  std::vector<int> slots;
  slots.reserve(listed_.size());
  for (const ListedHost& host : listed_) slots.push_back(std::max(host.slots, 1));
  return slots.empty() ? default_processes(chips) : default_processes(chips, slots);
}

bool Roster::call(const Announce& announce) {
  try {
    // A pipe has nothing more to give.
    if (std::filesystem::is_regular_file(hostfile_)) listed_ = read_hostfile(hostfile_);
  } catch (const std::runtime_error& error) {
    log("{}. The hosts that it named before stand", error.what());
  }
  std::vector<Host> hosts =
      call_roll(listed_, std::clamp<std::chrono::milliseconds>(hang_timeout_, 5s, 30s));
  if (interrupts() > 0) return false;
  for (const Host& before : fit_) {
    if (std::ranges::count(hosts, before.name, &Host::name) == 0)
      announce(fmt::format("host {} is no longer listed", before.name));
  }
  const std::vector<Host> before = std::exchange(fit_, {});
  const auto known = std::exchange(troubles_, {});
  for (Host& host : hosts) {
    const bool was_out = known.contains(host.name);
    if (host.is_fit()) {
      if (was_out) announce(fmt::format("host {} is back", host.name));
      fit_.push_back(std::move(host));
      continue;
    }
    const std::string& trouble = troubles_[host.name] = host.trouble + "; " + host.remedy;
    if (!was_out) announce(fmt::format("host {} is left out: {}", host.name, trouble));
  }
  return !std::ranges::equal(before, fit_, {}, &Host::name, &Host::name);
}

std::optional<std::string> Roster::shortage() const {
  if (!fit_.empty()) return std::nullopt;
  const std::string cause = troubles_.empty()
                                ? "its names have no address"
                                : troubles_.begin()->first + ": " + troubles_.begin()->second;
  return fmt::format("no host in {} can run the job ({}); see `podemu doctor --hostfile`",
                     hostfile_.string(), cause);
}

std::vector<Crew> Roster::crews(int chips, std::optional<int> processes, int turn) const {
  std::vector<int> slots;
  slots.reserve(fit_.size());
  for (const Host& host : fit_) slots.push_back(host.slots);
  const std::vector<int> shares =
      share_out(processes.value_or(default_processes(chips, slots)), slots, turn);
  std::vector<Crew> crews;
  for (size_t i = 0; i < fit_.size(); ++i) {
    if (shares[i] > 0)
      crews.push_back({fit_[i].name, shares[i], {"follow", std::to_string(hang_timeout_.count())}});
  }
  // mpirun ranks the processes of a host together, and the lead's come first.
  std::ranges::stable_partition(crews, [](const Crew& crew) { return crew.host == kThisHost; });
  return crews;
}

}  // namespace podemu
