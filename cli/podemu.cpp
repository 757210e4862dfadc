#include "base/errors.h"
#include "chip/host_buffer.h"
#include "cli/command_line.h"
#include "cli/doctor_command.h"
#include "cli/job_command.h"
#include "cli/serve_command.h"
#include "cli/topo_command.h"
#include "ici/transport/launch_rank.h"
#include "runtime/launch/doctor.h"
#include "runtime/launch/host_facts.h"
#include "runtime/program/mesh.h"

namespace podemu {
namespace {

// For the launcher and the doctor, which start them on other hosts.
void add_errands(CLI::App& app) {
  app.add_subcommand("probe")->group("")->callback(
      [] { print_result(HostFacts::here().as_line()); });
  app.add_subcommand("meet")->group("")->callback(meet_all_processes);
  app.add_subcommand("follow")
      ->group("")
      ->add_option_function<int64_t>(
          "HANG_TIMEOUT",
          [](int64_t milliseconds) {
            follow_launched_lead(std::chrono::milliseconds(milliseconds));
          })
      ->required();
}

// For the Python package: the chips of a mesh, in the order of its flattened array.
void add_layout(CLI::App& app) {
  struct Flags {
    FabricFlags fabric;
    std::string mesh;
  };
  const auto flags = std::make_shared<Flags>();
  CLI::App* layout = app.add_subcommand("layout")->group("");
  layout->add_option("--slice", flags->fabric.slice);
  layout->add_option("--wiring", flags->fabric.wiring);
  layout->add_option("--mesh", flags->mesh);
  layout->callback([flags] {
    const Topology topology = flags->fabric.topology();
    std::string numbers;
    for (const ChipId chip : Mesh(topology, parse_mesh(flags->mesh, topology.chips())).chips())
      numbers += fmt::format("{}\n", chip.value);
    print_result(numbers);
  });
}

int podemu_main(CLI::App& app, int argc, char** argv) {
  keep_freed_memory();
  app.description("Emulates a TPU v4 pod: real values, the time it would take, and faults.");
  app.require_subcommand(0, 1);
  CLI::App* run = app.add_subcommand("run", "Compute a workload on emulated chips");
  CLI::App* predict = app.add_subcommand("predict", "The same report without values");
  CLI::App* topo = app.add_subcommand("topo", "A slice's wiring, distances, routes and link loads");
  CLI::App* serve = app.add_subcommand("serve", "A standing controller, for many jobs on one pod");
  CLI::App* doctor = app.add_subcommand("doctor", "Check MPI and the hosts, and say what to fix");
  add_errands(app);
  add_layout(app);
  CLI::App* inspect = app.add_subcommand("inspect")->group("");  // For `serve` alone.
  JobCommand job;
  job.add_to(*inspect);
  job.add_to(*run);
  job.add_to(*predict);
  TopoCommand survey;
  survey.add_to(*topo);
  ServeCommand controller;
  controller.add_to(*serve);
  DoctorCommand checks;
  checks.add_to(*doctor);
  parse_command_line(app, argc, argv);

  if (run->parsed()) return job.run(*run, {argv + 1, argv + argc});
  if (app.get_subcommands().empty())
    throw BadInput(
        "say `run`, `predict`, `topo`, `serve` or `doctor`, like `podemu run transformer`; see "
        "--help");
  if (launch_rank().process != 0) return kDone;
  if (predict->parsed()) job.predict(*predict);
  if (inspect->parsed()) job.inspect(*inspect);
  if (topo->parsed()) survey.run();
  if (serve->parsed()) controller.run();
  return doctor->parsed() ? checks.run() : kDone;
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podemu", podemu::podemu_main, argc, argv);
}
