#include <fmt/ranges.h>

#include <thread>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/drill_command.h"
#include "cli/status_views.h"
#include "ocs/drill/drill.h"
#include "ocs/files/job_file.h"
#include "ocs/rpc/address.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

class Podctl {
 public:
  void add_to(CLI::App& app) {
    app.description("Watches, feeds and breaks your podemu pods and jobs.");
    app.require_subcommand(0, 1)->fallthrough();
    app.add_option("--job", job_, "The job's name, if there are several");
    app.add_option("--controller", address_,
                   "Its unix:PATH or HOST:PORT, if it is not the only one")
        ->type_name("ADDRESS");
    app.add_flag("--json", json_, "Print JSON");
    const auto command = [&](const char* name, const char* help, std::function<void()> act,
                             const char* argument = nullptr, const char* about = "") {
      CLI::App* added = app.add_subcommand(name, help)->final_callback(std::move(act));
      if (argument != nullptr) added->add_option(argument, argument_, about)->required();
      return added;
    };
    const auto about_a_job = [&](CLI::App* added) {
      added->add_option("JOB", job_, "The job's name");
    };
    constexpr const char* kPart = "Such as pod/cube:41 or pod/host:41:7";

    command("status", "The pod, its jobs and their faults", [&] { show_status(); });
    command("jobs", "A line for each job", [&] { show_jobs(); });
    command("faults", "The faults that are active or to come", [&] { show_faults(); });
    command("pod", "Who has which cubes; with --json, the cross-connects too", [&] { show_pod(); });
    command("events", "What has happened", [&] {
      show_events();
    })->add_flag("-f,--follow", flag_, "Go on as more happens");
    command(
        "submit", "Queue a job on `podemu serve`", [&] { submit(); }, "FILE", "A job file")
        ->add_flag("--wait", flag_, "Wait for its end");
    about_a_job(command("cancel", "End a job after the step in hand",
                        [&] { print(client().cancel(job_)); }));
    about_a_job(
        command("release", "Let a job go on from a hold", [&] { print(client().release(job_)); }));
    about_a_job(
        command("report", "The JSON report of a job that has ended", [&] { show_report(); }));
    about_a_job(
        command("export", "Print a drill that gives a job's run again", [&] { show_drill(); }));
    CLI::App* rewire =
        command("rewire", "Give a running job another shape", [&] { this->rewire(); });
    rewire->add_option("SLICE,--slice", argument_,
                       "Such as 4x4x8-twisted, now or @step=N or @t=TIME");
    rewire->add_option("--wiring", wiring_, "A CSV file of cables")->type_name("FILE");
    command(
        "fail", "Start a fault, now or @step=N or @t=TIME", [&] { fail(); }, "FAULT",
        "Such as link:1,0,0:+y, ocs:x5, chip:1,0,0, slow-chip:1,0,0:0.5 or pod/cube:41");
    CLI::App* heal =
        command("heal", "Heal a fault, now or @step=N or @t=TIME", [&] { this->heal(); });
    heal->add_option("FAULT", argument_, "Its spelling or its id")
        ->excludes(
            heal->add_flag("--all", flag_, "All of the pod's, or with --job all of that job's"));
    command(
        "drain", "Move jobs off a part, and keep them off",
        [&] { print(client().drain(argument_)); }, "PART", kPart);
    command(
        "repair", "Heal every fault of a part", [&] { print(client().repair(argument_)); }, "PART",
        kPart);
    command(
        "return", "Put a drained part back, if it passes preflight",
        [&] { print(client().return_to_service(argument_)); }, "PART", kPart);
    command(
        "drill", "Play a drill, and judge it",
        [&] { status_ = run_drill(argument_, standing(), json_); }, "FILE", "A drill file");
  }

  int status() const { return status_; }

 private:
  std::vector<ControllerClient> clients() const {
    if (!address_.empty()) return {ControllerClient(parse_address(address_))};
    std::vector<ControllerClient> all = ControllerClient::find_all();
    if (!all.empty()) return all;
    throw JobFailure(
        "no job of yours is running on this host, and no controller answers (looked in {}); start "
        "`podemu serve`, or `podemu run transformer --steps forever --pace 1s`",
        standing_socket().parent_path().string());
  }

  std::optional<ControllerClient> standing() const {
    for (const ControllerClient& client :
         address_.empty() ? ControllerClient::find_all() : clients()) {
      if (client.describe_pod().is_standing()) return client;
    }
    return std::nullopt;
  }

  // The one that has the job, or else the only one that is busy, or else the standing one.
  ControllerClient client() const {
    const std::vector<ControllerClient> all = clients();
    if (all.size() == 1) return all[0];
    std::vector<ControllerClient> fitting;
    std::vector<std::string> names;
    for (const ControllerClient& client : all) {
      const v1::JobList list = client.list_jobs();
      const size_t before = names.size();
      for (const v1::JobStatus& job : list.jobs()) {
        if (job_.empty() || job.name() == job_) names.push_back(job.name());
      }
      if (names.size() > before) fitting.push_back(client);
    }
    if (fitting.size() <= 1) return fitting.empty() ? all[0] : fitting[0];
    throw BadInput("several jobs are running ({}), on different pods; choose one with {}",
                   excerpt(fmt::format("{}", fmt::join(names, ", "))),
                   job_.empty() ? "--job NAME" : "--controller ADDRESS");
  }

  std::vector<ControllerClient> chosen_clients() const {
    return job_.empty() ? clients() : std::vector{client()};
  }

  std::vector<v1::JobStatus> jobs_of(const ControllerClient& client, bool with_ended) const {
    if (!job_.empty()) return {client.status(job_)};
    const v1::JobList list = client.list_jobs(with_ended);
    return {list.jobs().begin(), list.jobs().end()};
  }

  void print(const auto& answer) const {
    print_result(json_ ? to_text(as_json(answer)) : as_text(answer));
  }

  void show_status() const {
    Json json{{"jobs", Json::array()}, {"faults", Json::array()}, {"warnings", Json::array()}};
    std::string text;
    for (const ControllerClient& client : chosen_clients()) {
      const v1::PodStatus pod = client.describe_pod();
      const std::vector<v1::JobStatus> jobs = jobs_of(client, false);
      for (const v1::JobStatus& job : jobs) json["jobs"].push_back(as_json(job));
      for (const v1::FaultStatus& fault : pod.faults()) json["faults"].push_back(as_json(fault));
      for (const std::string& warning : pod.warnings()) json["warnings"].push_back(warning);
      const bool is_of_one_job = !pod.is_standing() || !job_.empty();
      text += (is_of_one_job && !jobs.empty() ? as_text(jobs[0]) : job_table(jobs)) + "\n" +
              as_text(pod);
      if (!pod.faults().empty()) text += fault_table({pod.faults().begin(), pod.faults().end()});
    }
    print_result(json_ ? to_text(json) : text);
  }

  void show_jobs() const {
    Json json{{"jobs", Json::array()}};
    std::vector<v1::JobStatus> all;
    for (const ControllerClient& client : chosen_clients()) {
      for (const v1::JobStatus& job : jobs_of(client, true))
        json["jobs"].push_back(as_json(all.emplace_back(job)));
    }
    print_result(json_ ? to_text(json) : job_table(all));
  }

  void show_faults() const {
    v1::FaultList list;
    for (const ControllerClient& client : chosen_clients())
      list.mutable_faults()->MergeFrom(client.describe_pod().faults());
    print_result(json_ ? to_text(as_json(list))
                       : fault_table({list.faults().begin(), list.faults().end()}));
  }

  void show_pod() const {
    const v1::PodStatus pod = client().describe_pod();
    print_result(json_ ? to_text(as_json(pod)) : as_text(pod) + cube_table(pod));
  }

  // Followed, the JSON is an object a line.
  void show_events() const {
    const ControllerClient controller = client();
    if (!job_.empty()) controller.status(job_);
    Json json{{"events", Json::array()}};
    if (!json_) print_result(event_heading());
    controller.events(0, flag_, [&](const v1::Event& event) {
      if (!job_.empty() && event.job() != job_) return;
      if (json_ && !flag_) return json["events"].push_back(as_json(event));
      print_result(json_ ? as_json(event).dump() + "\n" : as_text(event));
    });
    if (json_ && !flag_) print_result(to_text(json));
  }

  void submit() {
    const v1::JobSpec spec = spec_of(read_job(argument_));
    const std::optional<ControllerClient> controller = standing();
    if (!controller) throw JobFailure("no standing controller is running; start `podemu serve`");
    v1::JobStatus job = controller->submit(spec);
    while (flag_ && !has_ended(job)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      job = controller->status(job.name());
    }
    json_ && !job.report().empty() ? print_result(job.report()) : print(job);
    if (job.state() == "failed") status_ = kFailed;
  }

  void show_report() const {
    const v1::JobStatus job = client().status(job_);
    if (job.report().empty())
      throw JobFailure("job {} has no report; its state is {}", job.name(), job.state());
    print_result(job.report());
  }

  void show_drill() const {
    const v1::JobStatus job = client().status(job_);
    if (job.spec().empty())
      throw BadInput("job {} is a program of your own, which no drill can start", job.name());
    print_result(
        drill_text(from_wire(job.spec()), from_wire(job.history()),
                   job.report().empty() ? "" : Json::parse(job.report()).at("report_digest")));
  }

  void rewire() const {
    const ControllerClient controller = client();
    RewireSpelling spelling(argument_);
    if (!wiring_.empty()) spelling.file = wiring_;
    if (spelling.slice.empty() && spelling.file.empty())
      throw BadInput("name a SLICE or --wiring FILE, like `podctl rewire 4x4x8-twisted`");
    if (spelling.slice.empty()) spelling.slice = split(controller.status(job_).slice(), '-')[0];
    const v1::JobStatus job = controller.rewire(job_, to_string(spelling));
    print(job);
    if (job.slice() != spelling.topology().name()) log("the rewiring is still to come");
  }

  void fail() const {
    const ControllerClient controller = client();
    print(controller.fail(job_, argument_));
    const v1::PodStatus pod = controller.describe_pod();
    for (const std::string& warning : pod.warnings()) log("warning: {}", warning);
  }

  void heal() const {
    if (!flag_ && argument_.empty()) throw BadInput("name a FAULT or its id, or say --all");
    flag_ ? print(client().heal_all(job_)) : print(client().heal(job_, argument_));
  }

  std::string job_;
  std::string address_;
  std::string argument_;
  std::string wiring_;
  bool json_ = false;
  bool flag_ = false;  // The one that its command has.
  int status_ = kDone;
};

int podctl_main(CLI::App& app, int argc, char** argv) {
  Podctl podctl;
  podctl.add_to(app);
  parse_command_line(app, argc, argv);
  if (app.get_subcommands().empty())
    throw BadInput(
        "say status, jobs, events, submit, fail, heal, rewire, cancel or drill; see --help");
  return podctl.status();
}

}  // namespace
}  // namespace podemu

int main(int argc, char** argv) {
  return podemu::run_command_line("podctl", podemu::podctl_main, argc, argv);
}
