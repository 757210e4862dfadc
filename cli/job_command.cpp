#include "cli/job_command.h"

#include <unistd.h>

#include <set>

#include "base/errors.h"
#include "base/files.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "ici/transport/world.h"
#include "jobs.pb.h"
#include "ocs/drill/drill.h"
#include "ocs/files/job_file.h"
#include "ocs/files/pod_file.h"
#include "ocs/rpc/address.h"
#include "runtime/job/enrolment.h"
#include "runtime/launch/shares.h"
#include "runtime/report/collective_report.h"

namespace podemu {
namespace {

constexpr const char* kUsualCheckpointInterval = "100";

// Nothing is lost to a mistyped name, and no run ends on a file that it cannot write.
void require_new_file(const std::filesystem::path& file) {
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(file, unreadable))
    throw BadInput("{} exists; remove it, or give --export-drill another name", file.string());
  if (access((std::filesystem::absolute(file).parent_path() / ".").c_str(), W_OK) != 0 ||
      std::filesystem::is_directory(file, unreadable))
    throw BadInput("{} cannot be written; give --export-drill a file in a folder of yours",
                   file.string());
}

}  // namespace

void JobCommand::add_to(CLI::App& command) {
  command.option_defaults()->always_capture_default()->take_last();
  command.add_option("--slice", fabric_.slice,
                     "Such as 2x2x2, 4x4x8, 4x4x8-twisted, v4-256 or 3x5x2-torus");
  fabric_.add_to(command);
  add_repeated(command, "--heal", heals_,
               "A fault or its number, with @step=5 or @t=4ms; repeatable");
  add_repeated(command, "--rewire", rewires_,
               "Such as 4x4x8-twisted@step=3, or 4x4x8=FILE@t=2s; repeatable");
  add_repeated(command, "--event", events_,
               "move, preempt, restart or stop, with @step=3 or @t=2s; repeatable");
  command.add_option("--recovery", recovery_, "From a fault")
      ->type_name("auto|reroute|reconfigure|standby");
  command
      .add_option("--checkpoint-dir", checkpoint_dir_,
                  "Keep checkpoints here, and resume from them")
      ->type_name("DIR");
  command.add_option("--checkpoint-every", checkpoint_every_, "Steps (100 with --checkpoint-dir)")
      ->type_name("N");
  command.add_option("--steps", steps_,
                     "A number, or forever (10 for transformer and dlrm, otherwise 1)");
  command.add_option("--precision", precision_, "Of f32 products")
      ->type_name("default|high|highest");
  command.add_option("--processes", launch_.processes,
                     "To share the chips (one each, up to 64 chips a host)");
  command.add_option("--hostfile", launch_.hostfile, "The hosts for the chips, a line each")
      ->type_name("FILE");
  add_listen_flag(command, listen_);
  command.add_option("--pace", pace_, "The least host time that a step takes");
  command.add_option("--hang-timeout", hang_timeout_,
                     "Host time after which a silent process is lost");
  command.add_option("--repair-timeout", repair_timeout_,
                     "Host time for which a job without a spare waits");
  command.add_option("--pod", pod_, "A YAML file of a smaller pod")->type_name("FILE");
  command.add_option("--controller", controller_, "Join `podemu serve`: its address, or auto")
      ->type_name("ADDRESS");
  command.add_option("--priority", priority_, "There, a higher one preempts a lower");
  command.add_option("--name", name_, "Of the job, for podctl");
  command.add_option("--export-drill", export_drill_, "Write a drill that gives this run again")
      ->type_name("FILE");
  // These two are for the Python package.
  command.add_option("--driver", drivers_folder_)->group("");
  command.add_option("--json-file", json_file_)->group("");
  command.add_flag("--json", json_, "Print the report as one JSON object");
  command.add_flag("--quiet", quiet_, "Print no progress");
  command.option_defaults()->always_capture_default(false);
  workload_.add_to(command);
}

void JobCommand::read_job_file(CLI::App& command) {
  const std::string file = workload_.given_name();
  std::vector<Setting> settings = is_yaml(file) ? read_job(file) : std::vector<Setting>();
  if (value_of(settings, "checkpoint-every").empty() &&
      !(checkpoint_dir_.empty() && value_of(settings, "checkpoint-dir").empty()))
    settings.push_back({"checkpoint-every", kUsualCheckpointInterval});
  std::set<CLI::Option*> filled;
  for (const auto& [key, value] : settings) {
    CLI::Option* option = command.get_option_no_throw(key == "workload" ? "WORKLOAD" : "--" + key);
    if (option == nullptr || key == "help")
      throw BadInput("'{}' is not a key of a job; its keys are the flags in `podemu run --help`",
                     excerpt(key));
    if (key == "workload") option->clear();
    if (option->count() == 0) filled.insert(option);
    if (filled.contains(option)) option->add_result(value);
  }
  try {
    for (CLI::Option* option : filled) option->run_callback();
  } catch (const CLI::ParseError& error) {
    throw BadInput("{}; see `podemu run --help`", error.what());
  }
}

JobOptions JobCommand::job_options(const Topology& topology) const {
  JobOptions options{.steps = steps_ ? parse_count(*steps_) : workload_.default_steps(),
                     .precision = parse_precision(precision_),
                     .hardware = fabric_.hardware(),
                     .faults = fabric_.faults,
                     .heals = heals_,
                     .routing = parse_routing(fabric_.routing, topology),
                     .algorithm = parse_algorithm(fabric_.algorithm),
                     .recovery = parse_recovery(recovery_),
                     .checkpoint_every = parse_count(checkpoint_every_.value_or("")),
                     .rewires = rewires_,
                     .events = events_,
                     .pod = pod_.empty() ? PodSpec{} : read_pod(pod_)};
  // A replay may run in another folder.
  for (std::string& text : options.rewires) {
    RewireSpelling rewire(text);
    if (!rewire.file.empty()) rewire.file = std::filesystem::absolute(rewire.file);
    text = to_string(rewire);
  }
  if (steps_ && !options.steps && lowercase(*steps_) != "forever")
    throw BadInput("--steps takes a whole number or 'forever', not '{}'", *steps_);
  if (checkpoint_every_ && !options.checkpoint_every)
    throw BadInput("--checkpoint-every takes a number of steps, not '{}'", *checkpoint_every_);
  if (!pod_.empty() && !controller_.empty())
    throw BadInput("with --controller the pod is the controller's; leave out --pod");
  if (lowercase(listen_) != "auto" && !controller_.empty())
    throw BadInput(
        "with --controller the job has no controller of its own; give --listen to `podemu serve`");
  if (workload_.is_driven() && (!checkpoint_dir_.empty() || !export_drill_.empty()))
    throw BadInput(
        "a job from Python ends with its script, so it takes no --checkpoint-dir or "
        "--export-drill; save its arrays there");
  if (!workload_.is_range()) return options;
  if (!options.steps)
    throw BadInput(
        "with --steps forever a range would never get past its first size; give a number");
  if (checkpoint_every_ || !rewires_.empty() || !events_.empty() || !controller_.empty() ||
      !export_drill_.empty())
    throw BadInput(
        "a range of sizes takes no checkpoints, rewiring, events, controller or export; give one "
        "size");
  return options;
}

std::deque<Job> JobCommand::make_jobs(const CLI::App& command) const {
  FabricFlags fabric = fabric_;
  if (command.count("--slice") == 0) fabric.slice = workload_.own_slice().value_or(fabric.slice);
  const Topology topology = fabric.topology();
  JobOptions options = job_options(topology);
  workload_.require_choice_of(options.algorithm);
  options.rebuild = [&, precision = options.precision,
                     has_own_routes = options.routing.router != nullptr](const Topology& other) {
    if (has_own_routes) throw BadInput("the routes in {} are for one wiring", fabric_.routing);
    return workload_.build(command, other, precision).front();
  };
  std::deque<Job> jobs;
  for (Workload& workload : workload_.build(command, topology, options.precision))
    jobs.emplace_back(std::move(workload), topology, options);
  return jobs;
}

RunOptions JobCommand::run_options(const CLI::App& command) const {
  using std::chrono::milliseconds;
  RunOptions options{
      .name = name_,
      .pace = host_duration<std::chrono::nanoseconds>("--pace", pace_),
      .hang_timeout = host_duration<milliseconds>("--hang-timeout", hang_timeout_, kSecond),
      .listen = listen_,
      .checkpoint_dir = checkpoint_dir_.empty() ? "" : std::filesystem::absolute(checkpoint_dir_),
      .repair_timeout = host_duration<milliseconds>("--repair-timeout", repair_timeout_),
      .priority = priority_,
      .spec = {{"workload", workload_.given_name()}},
      .drivers_folder = drivers_folder_};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_lnames().empty()) continue;
    for (const std::string& value : option->results())
      options.spec.push_back({option->get_lnames()[0], value});
  }
  map_input_files(options.spec,
                  [](const std::string& path) { return std::filesystem::absolute(path); });
  return options;
}

void JobCommand::print(const std::vector<Report>& reports) const {
  if (reports.empty()) return;
  if (workload_.is_range()) return print_result(json_ ? to_json(reports) : to_table(reports));
  const Report& report = reports.front();
  if (json_) {
    for (const std::string& fault : report.unfired_faults) log("{} never fired", fault);
    // A run has said these already.
    for (size_t i = 0; !report.run && i < report.notices.size(); ++i) log_line(report.notices[i]);
  }
  print_result(json_ ? to_json(report) : to_text(report));
}

void JobCommand::predict(CLI::App& command) {
  if (launch_rank().process != 0) return;
  read_job_file(command);
  if (quiet_) silence_log();
  std::vector<Report> reports;
  for (const Job& job : make_jobs(command)) reports.push_back(job.predict());
  if (!json_file_.empty()) OutputFile(json_file_).append(to_json(reports.front()));
  print(reports);
}

void JobCommand::inspect(CLI::App& command) {
  read_job_file(command);
  if (workload_.is_range()) throw BadInput("a range of sizes cannot be submitted; give one size");
  const std::deque<Job> jobs = make_jobs(command);
  const int processes = launch_.processes_for(jobs[0].topology());
  print_result(enrolment_of(jobs[0], run_options(command), processes).SerializeAsString());
}

bool JobCommand::needs_launcher(const RunOptions& options, const Topology& topology) const {
  const LaunchRank rank = launch_rank();
  if (!options.lead_has_chips) return false;
  if (rank.by_launcher) {
    if (!launch_.hostfile.empty())
      throw BadInput("mpirun or srun has chosen the hosts already; leave out podemu's --hostfile");
    if (launch_.processes.value_or(rank.processes) == rank.processes) return false;
    throw BadInput("--processes disagrees with the {} that were started; leave it out",
                   counted(rank.processes, "process"));
  }
  if (!launch_.hostfile.empty() || launch_.processes_for(topology) != 1) return true;
  if (!launch_.processes && topology.chips() > 1) {
    log("{} chips are more than {} for one host, so one process holds them all; see --processes",
        topology.chips(), kMostProcessesOnAHost);
  }
  return false;
}

int JobCommand::run(CLI::App& command, const std::vector<std::string>& arguments) {
  const LaunchRank rank = launch_rank();
  // Other hosts may not see the job's file.
  if (rank.process == 0 || std::filesystem::exists(workload_.given_name())) read_job_file(command);
  if (quiet_ || rank.process != 0) silence_log();
  RunOptions options = run_options(command);
  adopt_launcher(options);
  if (rank.process != 0) {
    follow_lead(options);
    return kDone;
  }
  if (workload_.is_driven() == drivers_folder_.empty())
    throw BadInput("only the Python package runs `driven`, with --driver; see docs/python.md");
  if (!controller_.empty()) options.controller = parse_address(controller_);
  if (!export_drill_.empty()) require_new_file(export_drill_);
  const std::deque<Job> jobs = make_jobs(command);
  require_launchers_data(jobs.back());
  Series series;
  for (const Job& job : jobs) series.push_back(&job);
  int status = kDone;
  if (needs_launcher(options, jobs.front().topology())) {
    launch_.arguments = arguments;
    const Launched launched = launch(series, options, launch_);
    print_result(launched.output);
    status = launched.exit_status;
  } else {
    if (!rank.by_launcher) catch_interrupts(true);
    options.should_stop = [] { return interrupts() > 0; };
    const std::vector<Report> reports = podemu::run(series, options);
    print(reports);
    if (!export_drill_.empty() && reports.empty())
      log("with no report, there is no drill to export");
    if (!export_drill_.empty() && !reports.empty())
      write_durably(export_drill_,
                    {drill_text(options.spec, reports[0].history, report_digest(reports[0]))});
  }
  // Ctrl-C is how an endless job is meant to end.
  return status == kDone && interrupts() > 0 && jobs.front().options().steps ? kInterruptedStatus
                                                                             : status;
}

}  // namespace podemu
