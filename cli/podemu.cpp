#include <algorithm>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/workload_flags.h"
#include "ici/slice.h"
#include "ici/transport/world.h"
#include "runtime/job/interrupts.h"
#include "runtime/job/launcher.h"

namespace podemu {
namespace {

// `predict` takes the flags of `run` too, so that changing one word turns one into the other.
struct JobFlags {
  WorkloadFlags workload;
  std::string slice = "2x2x2";
  std::string generation = "v4";
  std::optional<std::string> steps;
  std::string precision = "default";
  std::vector<std::string> faults;
  std::vector<std::string> heals;
  std::vector<std::string> assumptions;
  std::string recovery = "auto";
  std::optional<int> processes;
  std::string pace = "0s";
  std::string hang_timeout = "60s";
  std::string name;
  bool json = false;
  bool quiet = false;

  void add_to(CLI::App& command) {
    command.option_defaults()->always_capture_default()->take_last();
    command.add_option("--slice", slice, "Such as 2x2x2, 4x4x8, v4-256 or 3x5x2-torus");
    command.add_option("--generation", generation, "Of the chips");
    command.add_option("--steps", steps, "A number, or forever (10 for transformer, otherwise 1)");
    command.add_option("--precision", precision, "Of f32 products: default, high or highest");
    const auto repeated = [&](const char* flag, std::vector<std::string>& values,
                              const char* help) {
      command.add_option(flag, values, help)->take_all()->allow_extra_args(false)->default_str("");
    };
    repeated("--fault", faults, "Such as link:1,0,0:+y, with @step=3 or @t=2.5ms; repeatable");
    repeated("--heal", heals, "A fault or its number, with @step=5 or @t=4ms; repeatable");
    repeated("--assume", assumptions, "An unpublished figure, such as table-load=5ms; repeatable");
    command.add_option("--recovery", recovery, "auto or reroute");
    command.add_option("--processes", processes, "To share the chips (one each, up to 64 chips)");
    command.add_option("--pace", pace, "The least host time that a step takes");
    command.add_option("--hang-timeout", hang_timeout,
                       "Host time after which a silent process is lost");
    command.add_option("--name", name, "Of the job, for podctl");
    command.add_flag("--json", json, "Print the report as one JSON object");
    command.add_flag("--quiet", quiet, "Print no progress");
    command.option_defaults()->always_capture_default(false);
    workload.add_to(command);
  }
};

Job make_job(const JobFlags& flags, const CLI::App& command) {
  if (lowercase(flags.recovery) != "auto" && lowercase(flags.recovery) != "reroute") {
    throw BadInput("--recovery {}: rerouting is the only recovery so far; use reroute or auto",
                   flags.recovery);
  }
  JobOptions options{flags.workload.default_steps(), parse_precision(flags.precision),
                     parse_generation(flags.generation), flags.faults, flags.heals};
  for (const std::string& assumption : flags.assumptions) options.hardware.assume(assumption);
  if (flags.steps) options.steps = parse_count(*flags.steps);
  if (flags.steps && !options.steps && lowercase(*flags.steps) != "forever") {
    throw BadInput("--steps takes a whole number or 'forever', not '{}'", *flags.steps);
  }
  Topology topology = parse_slice(flags.slice);
  Workload workload = flags.workload.build(command, topology, options.precision);
  return {std::move(workload), std::move(topology), std::move(options)};
}

std::chrono::nanoseconds host_duration(std::string_view flag, const std::string& text,
                                       Picoseconds least) {
  constexpr Picoseconds kDay = kSecond * 86'400;
  const Picoseconds duration = parse_duration(text);
  if (duration < least || duration > kDay)
    throw BadInput("{} takes from {} to a day, not {}", flag, to_exact_string(least), text);
  return std::chrono::nanoseconds(static_cast<int64_t>(duration.count / kNanosecond.count));
}

void print_report(const JobFlags& flags, const Report& report) {
  if (flags.json) {
    for (const std::string& fault : report.unfired_faults) log("{} never fired", fault);
  }
  print_result(flags.json ? to_json(report) : to_text(report));
}

int run_job(const JobFlags& flags, const CLI::App& command,
            const std::vector<std::string>& arguments) {
  RunOptions options{flags.name, host_duration("--pace", flags.pace, {}),
                     std::chrono::ceil<std::chrono::milliseconds>(
                         host_duration("--hang-timeout", flags.hang_timeout, kSecond))};
  adopt_launcher(options);
  const LaunchRank rank = launch_rank();
  if (rank.process != 0) {
    follow_lead(options);
    return kDone;
  }
  const Job job = make_job(flags, command);
  if (rank.by_launcher && flags.processes.value_or(rank.processes) != rank.processes) {
    throw BadInput("--processes disagrees with the {} that were started; leave it out",
                   counted(rank.processes, "process"));
  }
  int processes = 1;  // That this process has to account for.
  if (!rank.by_launcher)
    processes = flags.processes ? *flags.processes : default_processes(job.topology());
  int status = kDone;
  if (processes != 1) {
    const Launched launched = launch(job, options, processes, arguments);
    print_result(launched.output);
    status = launched.exit_status;
  } else {
    if (!rank.by_launcher) catch_interrupts(true);
    options.should_stop = [] { return interrupts() > 0; };
    if (const std::optional<Report> report = run(job, options)) print_report(flags, *report);
  }
  // Ctrl-C is how an endless job is meant to end.
  return status == kDone && interrupts() > 0 && job.options().steps ? kInterruptedStatus : status;
}

int podemu_main(CLI::App& app, int argc, char** argv) {
  app.description("Emulates a TPU v4 pod: real values, the time it would take, and faults.");
  app.require_subcommand(0, 1);
  JobFlags flags;
  CLI::App* run = app.add_subcommand("run", "Compute a workload on emulated chips");
  CLI::App* predict = app.add_subcommand("predict", "The same report without values");
  flags.add_to(*run);
  flags.add_to(*predict);
  app.parse(argc, argv);

  if (flags.quiet || launch_rank().process != 0) silence_log();
  if (run->parsed()) return run_job(flags, *run, {argv + 1, argv + argc});
  if (!predict->parsed())
    throw BadInput("say `run` or `predict`, like `podemu run transformer`; see --help");
  if (launch_rank().process == 0) print_report(flags, make_job(flags, *predict).predict());
  return kDone;
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podemu", podemu::podemu_main, argc, argv);
}
