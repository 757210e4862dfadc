#include "cli/status_views.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "base/units.h"

namespace podemu {
namespace {

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

// 0-3,7,?
std::string cubes_of(const v1::JobStatus& job) {
  std::vector<std::string> runs;
  for (int i = 0, end = 0; i < job.cubes_size(); i = end) {
    const int first = job.cubes(i);
    for (end = i + 1; first >= 0 && end < job.cubes_size() && job.cubes(end) == first + end - i;)
      ++end;
    runs.push_back(first < 0 ? "?" : std::to_string(first));
    if (end - i > 1) runs.back() += fmt::format("-{}", job.cubes(end - 1));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

std::string steps_of(const v1::JobStatus& job) {
  return fmt::format("{} of {}", job.progress().steps_done(),
                     job.has_steps() ? std::to_string(job.steps()) : "endless");
}

std::string seconds(double value) { return to_string(from_seconds(value)); }

Json list_of(const auto& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(as_json(item));
  return list;
}

Json plain_list(const auto& items) { return std::vector(items.begin(), items.end()); }

std::string event_line(const auto&... cells) {
  return fmt::format("{:<12}  {:<12}  {:>5}  {:>9}  {:<10}  {}\n", cells...);
}

}  // namespace

Json as_json(const v1::FaultStatus& fault) {
  return {{"id", fault.id()},       {"fault", fault.target()},  {"state", fault.state()},
          {"onset", fault.onset()}, {"repair", fault.repair()}, {"part", fault.part()},
          {"job", fault.job()},     {"known", fault.is_known()}};
}

Json as_json(const v1::FaultList& list) { return {{"faults", list_of(list.faults())}}; }

Json as_json(const v1::JobStatus& job) {
  const v1::JobProgress& progress = job.progress();
  return {{"name", job.name()},
          {"state", job.state()},
          {"workload", job.workload()},
          {"slice", job.slice()},
          {"chips", job.chips()},
          {"processes", job.processes()},
          {"steps", job.has_steps() ? Json(job.steps()) : Json()},
          {"steps_done", progress.steps_done()},
          {"emulated_seconds", progress.emulated_seconds()},
          {"step_seconds", progress.step_seconds()},
          {"loss", progress.has_loss() ? Json(progress.loss()) : Json()},
          {"epoch", job.epoch()},
          {"faults", list_of(job.faults())},
          {"id", job.id()},
          {"priority", job.priority()},
          {"cubes", plain_list(job.cubes())},
          {"standby_cube", job.has_standby_cube() ? Json(job.standby_cube()) : Json()},
          {"rerouted", job.is_rerouted()},
          {"folder", job.folder()},
          {"error", job.error()}};
}

Json as_json(const v1::PodStatus& pod) {
  Json json{{"cubes", Json::array()},
            {"switches", Json::array()},
            {"faults", list_of(pod.faults())},
            {"drained", plain_list(pod.drained())},
            {"warnings", plain_list(pod.warnings())}};
  for (const v1::CubeStatus& cube : pod.cubes()) {
    json["cubes"].push_back({{"used_chips", cube.used_chips()},
                             {"sick_chips", cube.sick_chips()},
                             {"jobs", plain_list(cube.jobs())}});
  }
  for (const v1::SwitchStatus& optical : pod.switches()) {
    Json pairs = Json::array();
    for (int i = 0; i + 1 < optical.cross_connects_size(); i += 2)
      pairs.push_back({optical.cross_connects(i), optical.cross_connects(i + 1)});
    json["switches"].push_back(
        {{"name", optical.name()}, {"up", optical.is_up()}, {"cross_connects", pairs}});
  }
  return json;
}

Json as_json(const v1::Event& event) {
  return {
      {"id", event.id()},
      {"unix_milliseconds", event.unix_milliseconds()},
      {"kind", event.kind()},
      {"job", event.job()},
      {"step", event.has_step() ? Json(event.step()) : Json()},
      {"emulated_seconds", event.has_emulated_seconds() ? Json(event.emulated_seconds()) : Json()},
      {"text", event.text()}};
}

std::string as_text(const v1::FaultStatus& fault) {
  std::string text =
      fmt::format("fault {}: {}{} is {}", fault.id(), fault.target(), fault.onset(), fault.state());
  if (fault.repair().empty()) return text + "\n";
  const bool is_over = fault.state() == "healed" || fault.state() == "cancelled";
  return fmt::format("{}{} {}\n", text, is_over ? "" : ", and heals", fault.repair());
}

std::string as_text(const v1::FaultList& list) {
  std::string text;
  for (const v1::FaultStatus& fault : list.faults()) text += as_text(fault);
  return text.empty() ? "there was no fault to heal\n" : text;
}

std::string as_text(const v1::JobStatus& job) {
  const v1::JobProgress& progress = job.progress();
  std::string text = fmt::format("{}  {}  {} on {}, {} in {}  {} steps\n", job.name(), job.state(),
                                 job.workload(), job.slice(), counted(job.chips(), "chip"),
                                 counted(job.processes(), "process"), steps_of(job));
  const auto add = [&](const std::string& line) { text += "  " + line + "\n"; };
  if (!job.error().empty()) add(job.error());
  if (job.cubes_size() > 0) {
    add(fmt::format(
        "on cube{} {}{}", job.cubes_size() > 1 ? "s" : "", cubes_of(job),
        job.has_standby_cube() ? fmt::format(", standby on cube {}", job.standby_cube()) : ""));
  }
  if (progress.has_loss()) add(fmt::format("loss {:.4f}", progress.loss()));
  if (progress.emulated_seconds() > 0) {
    add(fmt::format("emulated time {}, the last step {}", seconds(progress.emulated_seconds()),
                    seconds(progress.step_seconds())));
    add(fmt::format("fabric epoch {}{}", job.epoch(), job.faults().empty() ? ", no faults" : ""));
  }
  for (const v1::FaultStatus& fault : job.faults()) text += "  " + as_text(fault);
  if (!job.folder().empty()) add("log and checkpoints in " + job.folder());
  return text;
}

std::string as_text(const v1::PodStatus& pod) {
  const auto cubes = [&](auto is_meant) { return std::ranges::count_if(pod.cubes(), is_meant); };
  std::string text = fmt::format(
      "pod of {}: {} in use, {} free, {} idle but sick or drained; {} of {} switches up\n",
      counted(pod.cubes_size(), "cube"), cubes([](const auto& it) { return it.used_chips() > 0; }),
      cubes([](const auto& it) { return it.used_chips() + it.sick_chips() == 0; }),
      cubes([](const auto& it) { return it.used_chips() == 0 && it.sick_chips() > 0; }),
      std::ranges::count_if(pod.switches(), &v1::SwitchStatus::is_up), pod.switches_size());
  if (!pod.drained().empty()) text += fmt::format("drained: {}\n", fmt::join(pod.drained(), ", "));
  for (const std::string& warning : pod.warnings()) text += "warning: " + warning + "\n";
  return text;
}

std::string event_heading() {
  return event_line("HOST TIME", "JOB", "STEP", "EMULATED", "KIND", "WHAT");
}

std::string as_text(const v1::Event& event) {
  const int64_t time = event.unix_milliseconds();
  const std::time_t whole_seconds = time / 1000;
  std::tm local{};
  localtime_r(&whole_seconds, &local);
  return event_line(fmt::format("{:%T}.{:03}", local, time % 1000), event.job(),
                    event.has_step() ? std::to_string(event.step()) : "",
                    event.has_emulated_seconds() ? seconds(event.emulated_seconds()) : "",
                    event.kind(), event.text());
}

std::string job_table(const std::vector<v1::JobStatus>& jobs) {
  std::vector<Row> rows{
      {"JOB", "STATE", "PRIORITY", "WORKLOAD", "SLICE", "CUBES", "STEPS", "EMULATED", "NOTE"}};
  for (const v1::JobStatus& job : jobs) {
    rows.push_back({job.name(), job.state(), std::to_string(job.priority()), job.workload(),
                    job.slice(), cubes_of(job), steps_of(job),
                    seconds(job.progress().emulated_seconds()),
                    job.is_rerouted() ? "rerouted" : excerpt(job.error())});
  }
  return jobs.empty() ? "no jobs\n" : table(rows);
}

std::string fault_table(const std::vector<v1::FaultStatus>& faults) {
  std::vector<Row> rows{{"ID", "STATE", "PART", "NOTICED", "JOB", "AS GIVEN", "HEALS"}};
  for (const v1::FaultStatus& fault : faults) {
    rows.push_back({std::to_string(fault.id()), fault.state(), fault.part(),
                    fault.is_known() ? "yes" : "no", fault.job(),
                    fault.job().empty() ? "" : fault.target() + fault.onset(), fault.repair()});
  }
  return faults.empty() ? "no faults\n" : table(rows);
}

std::string cube_table(const v1::PodStatus& pod) {
  std::vector<Row> rows{{"CUBE", "USED CHIPS", "SICK CHIPS", "JOBS"}};
  for (int number = 0; number < pod.cubes_size(); ++number) {
    const v1::CubeStatus& cube = pod.cubes(number);
    if (cube.used_chips() + cube.sick_chips() == 0) continue;
    rows.push_back({std::to_string(number), std::to_string(cube.used_chips()),
                    std::to_string(cube.sick_chips()),
                    fmt::format("{}", fmt::join(cube.jobs(), " "))});
  }
  return rows.size() > 1 ? table(rows) : "";
}

}  // namespace podemu
