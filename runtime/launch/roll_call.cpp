#include "runtime/launch/roll_call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "runtime/launch/mpirun.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;

std::string_view major_version(std::string_view library) { return split(library, '.')[0]; }

void explain(Host& host, const Outcome& outcome, std::chrono::milliseconds limit) {
  const auto says = [&](std::string_view text) {
    return outcome.errors.find(text) != std::string::npos;
  };
  host.trouble = outcome.complaint();
  if (outcome.status == Child::kCannotStart && outcome.errors.empty()) {
    host.trouble = "mpirun cannot be started here";
    host.remedy = "install Open MPI";
  } else if (says("orted: ") || says("prted: ")) {
    host.remedy = "install Open MPI there, on the PATH of a shell that ssh starts";
  } else if (says("Executable: ") || says("shared libraries") || says("podemu: ")) {
    if (says("Executable: ")) host.trouble = fmt::format("it has no {}", own_program().string());
    host.remedy = "install this build of podemu there, at the same path";
  } else if (says("ssh: ") || says("Permission denied") || says("Host key")) {
    host.remedy = fmt::format("see that `ssh {} true` works without a question", host.name);
  } else {
    if (!outcome.status) host.trouble = fmt::format("it gave no answer in {} s", limit / 1s);
    host.remedy = fmt::format(
        "see that it is up, and that no firewall stands between it and this host: `mpirun --host "
        "{} hostname` must work",
        host.name);
  }
}

Host judge(const ListedHost& listed, const Outcome& outcome, const HostFacts& own,
           std::chrono::milliseconds limit) {
  if (listed.is_group())
    return {.name = listed.name,
            .trouble = "that name has no address",
            .remedy = "start its hosts, or correct it"};
  Host host{listed.name};
  const std::optional<HostFacts> facts = HostFacts::found_in(outcome.output);
  if (!facts) {
    explain(host, outcome, limit);
    return host;
  }
  host.facts = *facts;
  host.slots = listed.slots > 0 ? listed.slots : facts->cores;
  if (facts->build != own.build) {
    host.trouble = fmt::format("it has podemu {}, and this host {}", facts->build, own.build);
    host.remedy = "install the same build on every host";
  } else if (major_version(facts->mpi) != major_version(own.mpi)) {
    host.trouble = fmt::format("it has {}, and this host {}", facts->mpi, own.mpi);
    host.remedy = "install the same Open MPI on every host";
  }
  return host;
}

bool has_user_chosen_networks() {
  const std::string settings =
      run_one({.words = {"ompi_info", "--parsable", "--param", "btl", "tcp", "--level", "9"}}, 20s)
          .output;
  return std::ranges::any_of(std::array{"include", "exclude"}, [&](const char* list) {
    return std::getenv(fmt::format("OMPI_MCA_btl_tcp_if_{}", list).c_str()) != nullptr ||
           settings.find(fmt::format("btl_tcp_if_{}:source:file", list)) != std::string::npos;
  });
}

// A daemon of Open MPI can trip over one that is ending, so a quick failure gets a second try.
std::vector<Outcome> probe(const std::vector<ListedHost>& listed, std::chrono::milliseconds limit) {
  std::vector<Outcome> outcomes(listed.size());
  std::vector<size_t> open;
  for (size_t host = 0; host < listed.size(); ++host) {
    if (!listed[host].is_group()) open.push_back(host);
  }
  for (int tries = 0; tries < 2; ++tries) {
    std::vector<Child> calls;
    calls.reserve(open.size());
    for (const size_t host : open) calls.push_back(mpirun_for({{listed[host].name, 1, {"probe"}}}));
    std::vector<Outcome> answers = run_all(calls, limit);
    for (size_t i = 0; i < open.size(); ++i) outcomes[open[i]] = std::move(answers[i]);
    std::erase_if(open, [&](size_t host) {
      return outcomes[host].status.value_or(0) == 0 ||
             outcomes[host].complaint().starts_with("ssh: ");
    });
  }
  return outcomes;
}

bool is_same_host(const HostFacts& one, const HostFacts& other) {
  return one.name == other.name && one.interfaces == other.interfaces;
}

}  // namespace

std::vector<Host> call_roll(const std::vector<ListedHost>& listed,
                            std::chrono::milliseconds limit) {
  const std::vector<Outcome> outcomes = probe(listed, limit);
  const HostFacts own = HostFacts::here();
  std::vector<Host> hosts;
  for (size_t i = 0; i < listed.size(); ++i) {
    Host host = judge(listed[i], outcomes[i], own, limit);
    const auto is_it = [&](const Host& known) { return is_same_host(known.facts, host.facts); };
    if (host.is_fit() && std::ranges::any_of(hosts, is_it)) continue;
    if (is_same_host(host.facts, own)) host.name = kThisHost;
    hosts.push_back(std::move(host));
  }
  return hosts;
}

std::vector<std::string> network_choice(const std::vector<Host>& hosts) {
  std::vector<HostFacts> all{HostFacts::here()};
  for (const Host& host : hosts) {
    if (host.name != kThisHost) all.push_back(host.facts);
  }
  struct Members {
    std::set<const HostFacts*> hosts;
    std::set<std::string> addresses;
    bool has_clash = false;
  };
  std::map<std::string, Members> networks;
  for (const HostFacts& host : all) {
    for (const auto& [address, network] : host.interfaces) {
      Members& members = networks[network];
      members.hosts.insert(&host);
      if (!members.addresses.insert(address).second) members.has_clash = true;
    }
  }
  std::vector<std::string> common;
  std::vector<std::string> clashing;
  bool is_joined = false;
  for (const auto& [network, members] : networks) {
    if (members.has_clash) clashing.push_back(network);
    if (members.has_clash) continue;
    is_joined = is_joined || members.hosts.size() == all.size();
    // A cluster's fastest network often leaves out its login node.
    if (members.hosts.size() + (members.hosts.contains(all.data()) || hosts.size() == 1 ? 0 : 1) ==
        all.size())
      common.push_back(network);
  }
  if (common.size() == networks.size() || (!is_joined && clashing.empty()) ||
      has_user_chosen_networks())
    return {};
  if (is_joined) return {fmt::format("OMPI_MCA_btl_tcp_if_include={}", fmt::join(common, ","))};
  return {fmt::format("OMPI_MCA_btl_tcp_if_exclude=127.0.0.1/8,{}", fmt::join(clashing, ","))};
}

}  // namespace podemu
