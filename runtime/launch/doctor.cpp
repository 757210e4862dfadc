#include "runtime/launch/doctor.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "chip/host_cpu.h"
#include "ici/transport/world.h"
#include "ocs/rpc/endpoints.h"
#include "runtime/launch/mpirun.h"
#include "runtime/launch/roll_call.h"

namespace podemu {
namespace {

using namespace std::chrono_literals;
using Verdict = Diagnosis::Verdict;

class Doctor {
 public:
  explicit Doctor(std::chrono::milliseconds limit) : limit_(limit) {}

  std::vector<Diagnosis> examine(const std::vector<ListedHost>& listed) {
    add(Verdict::Ok, "podemu", fmt::format("{} at {}", own_.build, own_program().string()));
    check_home();
    if (!check_mpirun()) return findings_;
    std::vector<Host> fit;
    for (Host& host : call_roll(listed, limit_)) {
      check_host(host);
      if (host.is_fit()) fit.push_back(std::move(host));
    }
    if (fit.empty()) return findings_;
    check_instruction_sets(fit);
    check_network(fit);
    return findings_;
  }

 private:
  void add(Verdict verdict, std::string topic, std::string text, std::string remedy = {}) {
    findings_.push_back({verdict, std::move(topic), std::move(text), std::move(remedy)});
  }

  void check_home() try {
    add(Verdict::Ok, "home", private_folder("controllers").parent_path().lexically_normal());
  } catch (const BadInput& error) {
    const std::string_view message = error.what();
    const size_t end = message.rfind("; ");
    add(Verdict::Problem, "home", std::string(message.substr(0, end)),
        std::string(message.substr(end + 2)));
  }

  bool check_mpirun() {
    const Outcome answer = run_one({.words = {"mpirun", "--version"}}, limit_);
    const std::string name =
        in_ascii(std::string(split(answer.output, '\n')[0]));  // mpirun (Open MPI) 4.1.4
    const std::string_view release = split(name, ' ').back();
    const bool is_open_mpi = name.find("(Open") != std::string::npos;
    if (is_open_mpi && own_.mpi.starts_with(fmt::format("Open MPI v{}.", split(release, '.')[0]))) {
      add(Verdict::Ok, "MPI", fmt::format("{}, and {}", own_.mpi, name));
      return true;
    }
    if (answer.status == Child::kCannotStart) {
      add(Verdict::Problem, "MPI", "there is no mpirun on the PATH",
          "install Open MPI (openmpi-bin on Debian), or use --processes 1");
    } else {
      add(Verdict::Problem, "MPI",
          fmt::format("podemu uses {}, and the mpirun on the PATH is {}", own_.mpi,
                      is_open_mpi ? release : "another MPI's"),
          "put that Open MPI first on the PATH; on Debian, `update-alternatives --config mpirun`");
    }
    return false;
  }

  void check_host(const Host& host) {
    constexpr Bytes kEnoughSharedMemory = kMiB * 256;
    const std::string topic = "host " + host.name;
    if (!host.is_fit()) return add(Verdict::Problem, topic, host.trouble, host.remedy);
    const HostFacts& facts = host.facts;
    add(Verdict::Ok, topic,
        fmt::format("{}, {}, {} of memory and {} of shared memory free",
                    counted(facts.cores, "core"), facts.instruction_set,
                    to_string(facts.free_memory), to_string(facts.free_shared_memory)));
    if (facts.mpi != own_.mpi)
      add(Verdict::Warning, topic, fmt::format("it has {}, and this host {}", facts.mpi, own_.mpi),
          "install the same Open MPI on every host");
    if (facts.free_shared_memory < kEnoughSharedMemory) {
      add(Verdict::Warning, topic,
          "with so little shared memory, larger jobs copy their buffers through MPI, which is "
          "slower",
          "enlarge /dev/shm; in a container, with --shm-size");
    }
  }

  void check_instruction_sets(const std::vector<Host>& hosts) {
    std::map<InstructionSet, std::vector<std::string>> by_set;
    for (const Host& host : hosts) by_set[host.instruction_set()].push_back(host.name);
    const auto& [weakest, names] = *by_set.begin();
    if (by_set.size() == 1)
      return add(Verdict::Ok, "CPU", fmt::format("all chips use {}", name(weakest)));
    add(Verdict::Warning, "CPU",
        fmt::format("all chips use {}, which is the best of {}", name(weakest),
                    fmt::join(names, ", ")),
        fmt::format("for {}, which is faster and has other digests, leave out the weaker hosts or "
                    "unset their ONEDNN_MAX_CPU_ISA",
                    name(by_set.rbegin()->first)));
  }

  // This host takes part in every meeting, as its lead does in every job.
  Outcome meet(const std::vector<Host>& hosts) const {
    std::vector<Crew> crews{{kThisHost, 1, {"meet"}}};
    for (const Host& host : hosts) crews.push_back({host.name, 1, crews[0].arguments});
    return run_one(mpirun_for(crews, network_choice(hosts)), limit_);
  }

  void check_network(const std::vector<Host>& hosts) {
    const Outcome all = meet(hosts);
    if (all.status == 0) {
      const std::vector<std::string> choice = network_choice(hosts);
      add(Verdict::Ok, "network",
          hosts.size() > 1 ? "every host exchanged MPI messages with every other"
                           : "processes exchanged MPI messages");
      if (!choice.empty())
        add(Verdict::Warning, "network",
            "some of the hosts' networks do not join them all, which --hostfile allows for",
            "under your own mpirun or srun, export " + choice[0]);
      return;
    }
    const auto first = [&](size_t count) {
      return std::vector(hosts.begin(), hosts.begin() + count);
    };
    size_t good = 0;
    while (good + 1 < hosts.size() && meet(first(good + 1)).status == 0) ++good;
    const Host& spoiler = hosts[good];
    std::string other = "this host";
    if (good > 0 && meet({spoiler}).status == 0) {
      size_t partner = 0;
      while (partner + 1 < good && meet({hosts[partner], spoiler}).status == 0) ++partner;
      other = hosts[partner].name;
    }
    add(Verdict::Problem, "network",
        fmt::format("{} and {} cannot exchange MPI messages ({})", other, spoiler.name,
                    all.status ? all.complaint() : "no answer"),
        "open all TCP ports between them, or name a network that joins them in "
        "OMPI_MCA_btl_tcp_if_include");
  }

  std::chrono::milliseconds limit_;
  HostFacts own_ = HostFacts::here();
  std::vector<Diagnosis> findings_;
};

}  // namespace

std::vector<Diagnosis> examine(const std::filesystem::path& hostfile,
                               std::chrono::milliseconds limit) {
  std::vector<ListedHost> listed{{kThisHost}};
  if (!hostfile.empty()) listed = read_hostfile(hostfile);
  return Doctor(limit).examine(listed);
}

void meet_all_processes() {
  const std::unique_ptr<World> world = join_world(1min);
  for (int process = 0; process < world->processes(); ++process) {
    if (process != world->process())
      world->send({process, Channel::Command, std::string(kMiB.count, 'x')});
  }
  const auto end = std::chrono::steady_clock::now() + 1min;
  for (int heard = 1; heard < world->processes();) {
    if (std::chrono::steady_clock::now() > end) abandon_job("some hosts' messages never came");
    std::this_thread::sleep_for(100us);
    for (world->poll(); world->receive();) ++heard;
  }
}

}  // namespace podemu
