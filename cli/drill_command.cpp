#include "cli/drill_command.h"

#include <fmt/format.h>

#include <csignal>

#include "base/child.h"
#include "base/errors.h"
#include "base/interrupts.h"
#include "cli/command_line.h"
#include "cli/status_views.h"
#include "ocs/drill/own_controller.h"
#include "ocs/drill/rehearsal.h"

namespace podemu {
namespace {

std::string summary(const Drill& drill, const DrillOutcome& outcome) {
  std::string text = "\n";
  for (const auto& [job, json] : outcome.reports) {
    const Json report = Json::parse(json);
    text += fmt::format(
        "{}: {} steps in {} emulated, {} lost, goodput {:.3g}%\n", job,
        report.at("steps").get<int64_t>(), to_string(from_seconds(report.at("emulated_seconds"))),
        report.at("lost_steps").get<int64_t>(), 100 * report.at("goodput").get<double>());
  }
  for (const Verdict& verdict : outcome.verdicts) {
    text += fmt::format("  {:<6}  {}{}{} ({})\n", verdict.holds ? "ok" : "FAILED", verdict.job,
                        verdict.job.empty() ? "" : ": ", verdict.claim, verdict.found);
  }
  return fmt::format("{}drill {} {}\n", text, drill.name,
                     outcome.has_passed() ? "passed" : "failed");
}

Json as_json(const Drill& drill, const DrillOutcome& outcome, const Json& events) {
  Json json{{"drill", drill.name},
            {"passed", outcome.has_passed()},
            {"verdicts", Json::array()},
            {"reports", Json::object()},
            {"events", events}};
  for (const Verdict& verdict : outcome.verdicts) {
    json["verdicts"].push_back({{"job", verdict.job},
                                {"claim", verdict.claim},
                                {"holds", verdict.holds},
                                {"found", verdict.found}});
  }
  for (const auto& [job, report] : outcome.reports) json["reports"][job] = Json::parse(report);
  return json;
}

}  // namespace

int run_drill(const std::string& file, const std::optional<ControllerClient>& standing, bool json) {
  const Drill drill = read_drill(file);
  catch_interrupts(false);
  // A reader that goes away must not keep the drill from healing its faults.
  std::signal(SIGPIPE, SIG_IGN);
  std::optional<OwnController> own;
  const ControllerClient controller =
      standing && !drill.pod ? *standing
                             : ControllerClient(own.emplace(own_program().parent_path() / "podemu",
                                                            drill.pod.value_or(PodSpec{}))
                                                    .socket());
  Json events = Json::array();
  const DrillOutcome outcome = rehearse(drill, controller, [&](const v1::Event& event) {
    if (!json)
      std::fputs(((events.empty() ? event_heading() : "") + as_text(event)).c_str(), stdout);
    std::fflush(stdout);
    events.push_back(as_json(event));
  });
  print_result(json ? to_text(as_json(drill, outcome, events)) : summary(drill, outcome));
  return outcome.has_passed() ? kDone : kFailed;
}

}  // namespace podemu
