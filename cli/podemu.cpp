#include "base/errors.h"
#include "base/log.h"
#include "chip/host_buffer.h"
#include "cli/command_line.h"
#include "cli/job_command.h"
#include "cli/topo_command.h"
#include "ici/transport/world.h"
#include "ocs/files/pod_file.h"
#include "ocs/serve/serve.h"

namespace podemu {
namespace {

class ServeCommand {
 public:
  void add_to(CLI::App& command) {
    command.add_option("--pod", pod_, "A YAML file of a smaller pod")->type_name("FILE");
    command.add_option("--state", options_.folder, "For its state and jobs (pod, in PODEMU_HOME)")
        ->type_name("DIR");
    command
        .add_option("--max-processes", options_.most_processes, "Of all submitted jobs together")
        ->check(CLI::PositiveNumber)
        ->capture_default_str();
    command.add_flag("--quiet", quiet_, "Print no events");
  }

  void run() {
    if (quiet_) silence_log();
    if (!pod_.empty()) options_.pod = read_pod(pod_);
    serve(options_, [](const std::filesystem::path& socket) {
      print_result("unix:" + socket.string() + "\n");
      log("the controller is listening; try `podctl status`. Ctrl-C parks its jobs and ends it");
    });
  }

 private:
  ServeOptions options_;
  std::string pod_;
  bool quiet_ = false;
};

int podemu_main(CLI::App& app, int argc, char** argv) {
  keep_freed_memory();
  app.description("Emulates a TPU v4 pod: real values, the time it would take, and faults.");
  app.require_subcommand(0, 1);
  CLI::App* run = app.add_subcommand("run", "Compute a workload on emulated chips");
  CLI::App* predict = app.add_subcommand("predict", "The same report without values");
  CLI::App* topo = app.add_subcommand("topo", "A slice's wiring, distances, routes and link loads");
  CLI::App* serve = app.add_subcommand("serve", "A standing controller, for many jobs on one pod");
  CLI::App* inspect = app.add_subcommand("inspect")->group("");  // For `serve` alone.
  JobCommand job;
  job.add_to(*inspect);
  job.add_to(*run);
  job.add_to(*predict);
  TopoCommand survey;
  survey.add_to(*topo);
  ServeCommand controller;
  controller.add_to(*serve);
  app.parse(argc, argv);

  if (run->parsed()) return job.run(*run, {argv + 1, argv + argc});
  if (app.get_subcommands().empty())
    throw BadInput(
        "say `run`, `predict`, `topo` or `serve`, like `podemu run transformer`; see --help");
  if (launch_rank().process != 0) return kDone;
  if (predict->parsed()) job.predict(*predict);
  if (inspect->parsed()) job.inspect(*inspect);
  if (topo->parsed()) survey.run();
  if (serve->parsed()) controller.run();
  return kDone;
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podemu", podemu::podemu_main, argc, argv);
}
