#include "cli/job_command.h"

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "ici/transport/world.h"
#include "runtime/job/collective_report.h"
#include "runtime/job/interrupts.h"
#include "runtime/job/launcher.h"

namespace podemu {
namespace {

std::chrono::nanoseconds host_duration(std::string_view flag, const std::string& text,
                                       Picoseconds least) {
  constexpr Picoseconds kDay = kSecond * 86'400;
  const Picoseconds duration = parse_duration(text);
  if (duration < least || duration > kDay)
    throw BadInput("{} takes from {} to a day, not {}", flag, to_exact_string(least), text);
  return std::chrono::nanoseconds(static_cast<int64_t>(duration.count / kNanosecond.count));
}

}  // namespace

void JobCommand::add_to(CLI::App& command) {
  command.option_defaults()->always_capture_default()->take_last();
  command.add_option("--slice", fabric_.slice,
                     "Such as 2x2x2, 4x4x8, 4x4x8-twisted, v4-256 or 3x5x2-torus");
  fabric_.add_to(command);
  add_repeated(command, "--heal", heals_,
               "A fault or its number, with @step=5 or @t=4ms; repeatable");
  command.add_option("--recovery", recovery_, "auto or reroute");
  command.add_option("--steps", steps_, "A number, or forever (10 for transformer, otherwise 1)");
  command.add_option("--precision", precision_, "Of f32 products: default, high or highest");
  command.add_option("--processes", processes_, "To share the chips (one each, up to 64 chips)");
  command.add_option("--pace", pace_, "The least host time that a step takes");
  command.add_option("--hang-timeout", hang_timeout_,
                     "Host time after which a silent process is lost");
  command.add_option("--name", name_, "Of the job, for podctl");
  command.add_flag("--json", json_, "Print the report as one JSON object");
  command.add_flag("--quiet", quiet_, "Print no progress");
  command.option_defaults()->always_capture_default(false);
  workload_.add_to(command);
}

std::deque<Job> JobCommand::make_jobs(const CLI::App& command) const {
  if (lowercase(recovery_) != "auto" && lowercase(recovery_) != "reroute") {
    throw BadInput("--recovery {}: rerouting is the only recovery so far; use reroute or auto",
                   recovery_);
  }
  const Topology topology = fabric_.topology();
  JobOptions options{.steps = steps_ ? parse_count(*steps_) : workload_.default_steps(),
                     .precision = parse_precision(precision_),
                     .hardware = fabric_.hardware(),
                     .faults = fabric_.faults,
                     .heals = heals_,
                     .routing = parse_routing(fabric_.routing, topology),
                     .algorithm = parse_algorithm(fabric_.algorithm)};
  if (steps_ && !options.steps && lowercase(*steps_) != "forever")
    throw BadInput("--steps takes a whole number or 'forever', not '{}'", *steps_);
  if (!options.steps && workload_.is_range())
    throw BadInput(
        "with --steps forever a range would never get past its first size; give a number");
  workload_.require_choice_of(options.algorithm);
  std::deque<Job> jobs;
  for (Workload& workload : workload_.build(command, topology, options.precision))
    jobs.emplace_back(std::move(workload), topology, options);
  return jobs;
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

void JobCommand::predict(const CLI::App& command) const {
  if (quiet_) silence_log();
  if (launch_rank().process != 0) return;
  std::vector<Report> reports;
  for (const Job& job : make_jobs(command)) reports.push_back(job.predict());
  print(reports);
}

int JobCommand::run(const CLI::App& command, const std::vector<std::string>& arguments) const {
  const LaunchRank rank = launch_rank();
  if (quiet_ || rank.process != 0) silence_log();
  RunOptions options{name_, host_duration("--pace", pace_, {}),
                     std::chrono::ceil<std::chrono::milliseconds>(
                         host_duration("--hang-timeout", hang_timeout_, kSecond))};
  adopt_launcher(options);
  if (rank.process != 0) {
    follow_lead(options);
    return kDone;
  }
  const std::deque<Job> jobs = make_jobs(command);
  Series series;
  for (const Job& job : jobs) series.push_back(&job);
  if (rank.by_launcher && processes_.value_or(rank.processes) != rank.processes) {
    throw BadInput("--processes disagrees with the {} that were started; leave it out",
                   counted(rank.processes, "process"));
  }
  int processes = 1;  // That this process has to account for.
  if (!rank.by_launcher)
    processes = processes_ ? *processes_ : default_processes(jobs.front().topology());
  int status = kDone;
  if (processes != 1) {
    const Launched launched = launch(series, options, processes, arguments);
    print_result(launched.output);
    status = launched.exit_status;
  } else {
    if (!rank.by_launcher) catch_interrupts(true);
    options.should_stop = [] { return interrupts() > 0; };
    print(podemu::run(series, options));
  }
  // Ctrl-C is how an endless job is meant to end.
  return status == kDone && interrupts() > 0 && jobs.front().options().steps ? kInterruptedStatus
                                                                             : status;
}

}  // namespace podemu
