#include "cli/serve_command.h"

#include "base/errors.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "ocs/files/pod_file.h"
#include "runtime/launch/hostfile.h"

namespace podemu {

void ServeCommand::add_to(CLI::App& command) {
  command.add_option("--pod", pod_, "A YAML file of a smaller pod")->type_name("FILE");
  command.add_option("--state", options_.folder, "For its state and jobs (pod, in PODEMU_HOME)")
      ->type_name("DIR");
  command.add_option("--hostfile", options_.hostfile, "The hosts for the chips of submitted jobs")
      ->type_name("FILE");
  add_listen_flag(command, listen_);
  command
      .add_option("--max-processes", most_processes_, "Of all submitted jobs together (128 a host)")
      ->check(CLI::PositiveNumber);
  command.add_flag("--quiet", quiet_, "Print no events");
}

void ServeCommand::run() {
  if (quiet_) silence_log();
  if (!pod_.empty()) options_.pod = read_pod(pod_);
  options_.port = parse_listen(listen_);
  if (!options_.hostfile.empty()) {
    options_.most_processes *= static_cast<int>(read_hostfile(options_.hostfile).size());
    if (!std::filesystem::is_regular_file(options_.hostfile))
      throw BadInput("each job reads {} again, so it must be a plain file",
                     options_.hostfile.string());
    options_.hostfile = std::filesystem::absolute(options_.hostfile);
  }
  options_.most_processes = most_processes_.value_or(options_.most_processes);
  serve(options_, [](const std::filesystem::path& socket, const std::string& advice) {
    print_result("unix:" + socket.string() + "\n");
    log("the controller is listening, until Ctrl-C parks its jobs and ends it. {}", advice);
  });
}

}  // namespace podemu
