#include "base/errors.h"
#include "chip/host_buffer.h"
#include "cli/command_line.h"
#include "cli/job_command.h"
#include "cli/topo_command.h"
#include "ici/transport/world.h"

namespace podemu {
namespace {

int podemu_main(CLI::App& app, int argc, char** argv) {
  keep_freed_memory();
  app.description("Emulates a TPU v4 pod: real values, the time it would take, and faults.");
  app.require_subcommand(0, 1);
  CLI::App* run = app.add_subcommand("run", "Compute a workload on emulated chips");
  CLI::App* predict = app.add_subcommand("predict", "The same report without values");
  CLI::App* topo = app.add_subcommand("topo", "A slice's wiring, distances, routes and link loads");
  JobCommand job;
  job.add_to(*run);
  job.add_to(*predict);
  TopoCommand survey;
  survey.add_to(*topo);
  app.parse(argc, argv);

  if (run->parsed()) return job.run(*run, {argv + 1, argv + argc});
  if (predict->parsed()) {
    job.predict(*predict);
  } else if (!topo->parsed()) {
    throw BadInput("say `run`, `predict` or `topo`, like `podemu run transformer`; see --help");
  } else if (launch_rank().process == 0) {
    survey.run();
  }
  return kDone;
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podemu", podemu::podemu_main, argc, argv);
}
