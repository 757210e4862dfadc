#include "runtime/launch/roster.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "runtime/launch/shares.h"

namespace podemu {

namespace {

using namespace std::chrono_literals;

void leave_out_weaker(std::vector<Host>& hosts, InstructionSet wanted) {
  const auto is_able = [&](const Host& host) {
    return host.is_fit() && host.instruction_set() >= wanted;
  };
  if (std::ranges::none_of(hosts, is_able)) return;
  for (Host& host : hosts) {
    if (!host.is_fit() || is_able(host)) continue;
    host.trouble = fmt::format("it lacks {}, with which the job has computed so far", name(wanted));
    host.remedy = "it can take part in new jobs";
  }
}

}  // namespace

Roster::Roster(std::filesystem::path hostfile, std::chrono::milliseconds hang_timeout)
    : hostfile_(std::move(hostfile)),
      hang_timeout_(hang_timeout),
      listed_(read_hostfile(hostfile_)) {}

int Roster::planned_processes(int chips) const {
  std::vector<int> slots;
  slots.reserve(listed_.size());
  for (const ListedHost& host : listed_) slots.push_back(std::max(host.slots, 1));
  return default_processes(chips, slots);
}

std::chrono::milliseconds Roster::patience() const {
  return std::clamp<std::chrono::milliseconds>(hang_timeout_, 5s, 30s);
}

bool Roster::call(std::optional<InstructionSet> wanted, const Announce& announce) {
  try {
    // A pipe has nothing more to give.
    if (std::filesystem::is_regular_file(hostfile_)) listed_ = read_hostfile(hostfile_);
  } catch (const std::runtime_error& error) {
    log("{}. The hosts that it named before stand", error.what());
  }
  std::vector<Host> hosts = call_roll(listed_, patience());
  if (interrupts() > 0) return false;
  if (wanted) leave_out_weaker(hosts, *wanted);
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
  const auto& [host, trouble] = *troubles_.begin();
  return fmt::format("no host in {} can run the job ({}: {}); see `podemu doctor --hostfile`",
                     hostfile_.string(), host, trouble);
}

std::vector<Crew> Roster::crews(int chips, std::optional<int> processes, int turn) const {
  std::vector<int> slots;
  slots.reserve(fit_.size());
  for (const Host& host : fit_) slots.push_back(host.slots);
  // A controller has counted on the plan, which could not know the cores.
  const int usual = std::min(default_processes(chips, slots), planned_processes(chips));
  const std::vector<int> shares = share_out(processes.value_or(usual), slots, turn);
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
