#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "ocs/rpc/clients.h"

namespace podemu {
namespace {

using Json = nlohmann::ordered_json;

Json as_json(const FaultStatus& fault) {
  return {{"id", fault.id},
          {"fault", fault.target},
          {"state", fault.state},
          {"onset", fault.onset},
          {"repair", fault.repair}};
}

Json as_json(const JobStatus& job) {
  Json json{{"name", job.name},
            {"state", job.state},
            {"workload", job.workload},
            {"slice", job.slice},
            {"chips", job.chips},
            {"processes", job.processes},
            {"steps", job.steps ? Json(*job.steps) : Json()},
            {"steps_done", job.progress.steps_done},
            {"emulated_seconds", job.progress.emulated_seconds},
            {"step_seconds", job.progress.step_seconds},
            {"loss", job.progress.loss ? Json(*job.progress.loss) : Json()},
            {"epoch", job.epoch},
            {"faults", Json::array()}};
  for (const FaultStatus& fault : job.faults) json["faults"].push_back(as_json(fault));
  return json;
}

std::string as_text(const FaultStatus& fault) {
  std::string text =
      fmt::format("fault {}: {}{} is {}", fault.id, fault.target, fault.onset, fault.state);
  if (fault.repair.empty()) return text + "\n";
  const bool is_over = fault.state == "healed" || fault.state == "cancelled";
  return fmt::format("{}{} {}\n", text, is_over ? "" : ", and heals", fault.repair);
}

std::string headline(const JobStatus& job) {
  return fmt::format("{}  {}  {} on {}, {} in {}  {} of {} steps\n", job.name, job.state,
                     job.workload, job.slice, counted(job.chips, "chip"),
                     counted(job.processes, "process"), job.progress.steps_done,
                     job.steps ? std::to_string(*job.steps) : "endless");
}

std::string as_text(const JobStatus& job) {
  std::string text = headline(job);
  if (job.progress.loss) text += fmt::format("  loss {:.4f}\n", *job.progress.loss);
  text += fmt::format("  emulated time {}, the last step {}\n",
                      to_string(from_seconds(job.progress.emulated_seconds)),
                      to_string(from_seconds(job.progress.step_seconds)));
  text += fmt::format("  fabric epoch {}{}\n", job.epoch, job.faults.empty() ? ", no faults" : "");
  for (const FaultStatus& fault : job.faults) text += "  " + as_text(fault);
  return text;
}

void print_jobs(const std::vector<ControllerClient>& clients, bool as_json_object, bool in_full) {
  Json jobs = Json::array();
  std::string text;
  for (const ControllerClient& client : clients) {
    jobs.push_back(as_json(client.status()));
    text += in_full ? as_text(client.status()) : headline(client.status());
  }
  print_result(as_json_object ? Json{{"jobs", jobs}}.dump(2) + "\n" : text);
}

int podctl_main(CLI::App& app, int argc, char** argv) {
  app.description("Watches and breaks your running podemu jobs.");
  app.require_subcommand(0, 1)->fallthrough();
  std::string job;
  std::string fault;
  bool json = false;
  app.add_option("--job", job, "The job's name, if several are running");
  app.add_flag("--json", json, "Print one JSON object");
  const CLI::App* status = app.add_subcommand("status", "Progress, fabric epoch and faults");
  const CLI::App* jobs = app.add_subcommand("jobs", "A line for each job");
  CLI::App* fail = app.add_subcommand(
      "fail", "Fail or slow a link, or fail a switch, now or @step=N or @t=TIME");
  fail->add_option("FAULT", fault, "Such as link:1,0,0:+y, ocs:x5 or slow-link:1,0,0:+y:0.5")
      ->required();
  CLI::App* heal = app.add_subcommand("heal", "Heal a fault, now or @step=N or @t=TIME");
  heal->add_option("FAULT", fault, "Its spelling or its id")->required();
  CLI::App* cancel = app.add_subcommand("cancel", "End the job after the step in hand");
  cancel->add_option("JOB", job, "The job's name, if several are running");

  app.parse(argc, argv);

  const auto print = [&](const auto& answer) {
    print_result(json ? as_json(answer).dump(2) + "\n" : as_text(answer));
  };
  if (status->parsed() || jobs->parsed()) {
    print_jobs(ControllerClient::find(job), json, status->parsed());
  } else if (fail->parsed()) {
    print(ControllerClient::find_one(job).fail(fault));
  } else if (heal->parsed()) {
    print(ControllerClient::find_one(job).heal(fault));
  } else if (cancel->parsed()) {
    print(ControllerClient::find_one(job).cancel());
  } else {
    throw BadInput("say status, jobs, fail, heal or cancel; see --help");
  }
  return kDone;
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podctl", podemu::podctl_main, argc, argv);
}
