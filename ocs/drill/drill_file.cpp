#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "ici/slice.h"
#include "ocs/drill/drill.h"
#include "ocs/faults/random_fault.h"
#include "ocs/files/job_file.h"
#include "ocs/files/pod_file.h"
#include "ocs/files/yaml_file.h"

namespace podemu {
namespace {

using Field = YamlFile::Field;

constexpr size_t kMostJobs = 1000;
// The first four can fall on a job's own clock, as the flags below.
constexpr std::array<std::string_view, 9> kVerbs{"fail",   "heal",  "rewire", "event", "submit",
                                                 "cancel", "drain", "repair", "return"};
constexpr std::array<std::string_view, 4> kFlags{"fault", "heal", "rewire", "event"};

class DrillReader {
 public:
  explicit DrillReader(const std::filesystem::path& path) : file_(path) {
    drill_.name = path.stem();
    std::map<std::string, std::vector<YAML::Node>> lists;
    for (const Field& field : file_.top()) {
      if (field.key == "name") {
        drill_.name = excerpt(file_.text(field.value));
      } else if (field.key == "pod") {
        drill_.pod = field.value.IsScalar() ? read_pod(file_.locate(file_.text(field.value)))
                                            : read_pod(file_, file_.fields(field.value));
      } else if (field.key == "jobs" || field.key == "timeline" || field.key == "expect") {
        lists[field.key] = file_.items(field.value);
      } else {
        throw file_.unknown(field, "version, name, pod, jobs, timeline or expect");
      }
    }
    if (lists["jobs"].empty() || lists["jobs"].size() > kMostJobs)
      throw BadInput("{}: a drill needs a list `jobs`, of 1 to {}", path.string(), kMostJobs);
    for (const YAML::Node& job : lists["jobs"]) read_job(job);
    for (const YAML::Node& entry : lists["timeline"]) read_entry(entry);
    for (const YAML::Node& expectation : lists["expect"]) read_expectation(expectation);
  }

  Drill take() { return std::move(drill_); }

 private:
  // Gives a complaint that has no line the line of `place`.
  auto at(const YAML::Node& place, auto read) const {
    try {
      return read();
    } catch (const BadInput& error) {
      throw file_.error(place, error.what());
    }
  }

  void read_job(const YAML::Node& node) {
    Drill::Job job{.settings = node.IsScalar() ? podemu::read_job(file_.locate(file_.text(node)))
                                               : read_settings(file_, file_.fields(node))};
    job.name = value_of(job.settings, "name");
    if (job.name.empty()) {
      job.name = fmt::format("job-{}", drill_.jobs.size() + 1);
      job.settings.push_back({"name", job.name});
    }
    if (std::ranges::count(drill_.jobs, job.name, &Drill::Job::name) > 0)
      throw file_.error(node, fmt::format("two jobs are called '{}'", excerpt(job.name)));
    drill_.jobs.push_back(std::move(job));
  }

  Drill::Job& job_called(const std::string& name, const YAML::Node& place) {
    if (name.empty() && drill_.jobs.size() == 1) return drill_.jobs[0];
    const auto found = std::ranges::find(drill_.jobs, name, &Drill::Job::name);
    if (found != drill_.jobs.end()) return *found;
    throw file_.error(place, name.empty() ? "there are several jobs; say which with `job: NAME`"
                                          : fmt::format("no job is called '{}'", excerpt(name)));
  }

  std::string read_gate(const YAML::Node& node) const {
    std::string text = lowercase(file_.text(node));
    if (text == "waiting" || text == "ended") return text;
    return at(node, [&] { return to_string(parse_trigger("@" + text).trigger); });
  }

  void read_entry(const YAML::Node& node) {
    const std::vector<Field> fields = file_.fields(node);
    Drill::Action action;
    const Field* when = nullptr;
    const Field* random = nullptr;
    for (const Field& field : fields) {
      const bool is_verb = std::ranges::count(kVerbs, field.key) > 0 || field.key == "random";
      if (field.key == "job") {
        action.job = job_called(file_.text(field.value), field.value).name;
      } else if (field.key == "at") {
        when = &field;
      } else if (!is_verb) {
        throw file_.unknown(
            field, fmt::format("job, at, and one of {} or random", fmt::join(kVerbs, ", ")));
      } else if (!std::exchange(action.verb, field.key).empty()) {
        throw file_.error(field.place, "an entry does one thing; begin another with `- `");
      } else if (field.key == "random") {
        random = &field;
      } else {
        action.target = file_.text(field.value);
      }
    }
    if (action.verb.empty())
      throw file_.error(node, "say what to do, like `fail: chip:1,0,0@step=3`");
    if (random != nullptr && when != nullptr)
      throw file_.error(when->place, "random faults take no `at`");
    if (random != nullptr) return read_random(*random, job_called(action.job, node));
    if (when != nullptr && when->value.IsMap()) {
      for (const Field& gate : file_.fields(when->value))
        action.gates[job_called(file_.text(gate.place), gate.place).name] = read_gate(gate.value);
    } else if (when != nullptr) {
      action.gates[job_called(action.job, when->place).name] = read_gate(when->value);
    }
    add(action, node);
  }

  void add(Drill::Action action, const YAML::Node& node) {
    const size_t verb = std::ranges::find(kVerbs, action.verb) - kVerbs.begin();
    std::string trigger;
    if (action.verb == "rewire") {
      RewireSpelling rewire = at(node, [&] { return RewireSpelling(action.target); });
      if (!rewire.file.empty()) rewire.file = file_.locate(rewire.file);
      action.target = to_string(rewire);
      trigger = to_string(rewire.when.trigger);
    } else if (verb < kFlags.size()) {
      trigger = at(node, [&] { return to_string(parse_trigger(action.target).trigger); });
    }
    if (!trigger.empty() && !action.gates.empty())
      throw file_.error(node, "say when either with @ or with `at`, not with both");

    if (verb < kFlags.size() && !is_physical(lowercase(action.target))) {
      const bool has_one_gate = action.gates.size() == 1;
      Drill::Job& job = job_called(
          action.job.empty() && has_one_gate ? action.gates.begin()->first : action.job, node);
      action.job = job.name;
      const bool is_own = has_one_gate && action.gates.begin()->first == job.name &&
                          action.gates.begin()->second.starts_with('@');
      if (action.gates.empty() || is_own) {
        return job.settings.push_back(
            {std::string(kFlags[verb]), action.target + (is_own ? action.gates[job.name] : "")});
      }
      if (action.verb == "event") throw file_.error(node, "an event falls on its own job's clock");
    } else if (!trigger.empty()) {
      action.gates[action.job = job_called(action.job, node).name] = trigger;
      const Triggered order = parse_trigger(action.target);
      action.target = order.target + to_string(order.pins);
    }
    if (action.verb == "heal" && parse_count(action.target))
      throw file_.error(node,
                        "a number names a fault only on its job's own clock; spell the fault out");
    if (action.verb == "submit" && std::exchange(job_called(action.target, node).is_deferred, true))
      throw file_.error(node, "a job is submitted once; give the other a name of its own");
    if (action.verb == "cancel") job_called(action.target, node);
    if (action.verb == "cancel" && action.gates.empty())
      throw file_.error(node, "say when to cancel it, with `at`");
    at(node, [&] { return require_part(action); });
    for (const auto& [name, gate] : action.gates) {
      std::vector<Setting>& settings = job_called(name, node).settings;
      const Setting hold{"event", "hold" + gate};
      if (gate.starts_with('@') && std::ranges::count(settings, hold) == 0)
        settings.push_back(hold);
    }
    drill_.actions.push_back(std::move(action));
  }

  void require_part(const Drill::Action& action) const {
    const int cubes = drill_.pod.value_or(PodSpec{}).cubes;
    if (action.verb == "drain" || action.verb == "repair" || action.verb == "return")
      parse_part(action.target, cubes);
    if ((action.verb == "fail" || action.verb == "heal") && is_physical(lowercase(action.target)))
      parse_physical_fault(parse_trigger(action.target).target, cubes, action.verb == "heal");
  }

  void read_random(const Field& random, Drill::Job& job) {
    const std::string shape = value_of(job.settings, "slice");
    const Footprint slice(at(random.place, [&] {
      return std::make_shared<Topology>(parse_slice(shape.empty() ? kDefaultSlice : shape));
    }));
    const int64_t steps = parse_count(value_of(job.settings, "steps")).value_or(0);
    if (steps < 2)
      throw file_.error(random.place, "for random faults, give the job `steps`, 2 or more");
    const std::vector<Fault::Kind> possible = possible_faults(slice);
    std::vector<Fault::Kind> kinds;
    std::mt19937_64 dice(0);
    int64_t count = 1;
    int64_t heal_after = 0;
    for (const Field& field : file_.fields(random.value)) {
      if (field.key == "seed") {
        dice.seed(file_.number(field, 0, std::numeric_limits<int64_t>::max()));
      } else if (field.key == "faults") {
        count = file_.number(field, 1, 1000);
      } else if (field.key == "heal-after") {
        heal_after = file_.number(field, 1, steps);
      } else if (field.key == "kinds") {
        for (const YAML::Node& item : file_.items(field.value)) {
          const std::string word = lowercase(file_.text(item));
          kinds.push_back(at(item, [&] { return parse_fault_kind(word); }));
          if (std::ranges::count(possible, kinds.back()) == 0)
            throw file_.error(
                item, fmt::format("slice {} can have no {} fault", slice.topology().name(), word));
        }
      } else {
        throw file_.unknown(field, "seed, faults, kinds or heal-after");
      }
    }
    if (kinds.empty()) kinds = possible;
    for (; count > 0; --count) {
      const Fault::Kind kind = kinds[dice() % kinds.size()];
      const Fault fault = random_fault(kind, slice, dice);
      const auto step = static_cast<int64_t>(1 + dice() % (steps - 1));
      job.settings.push_back({"fault", fmt::format("{}@step={}", to_string(fault, slice), step)});
      const auto number = std::ranges::count(job.settings, "fault", &Setting::key);
      if (heal_after > 0)
        job.settings.push_back({"heal", fmt::format("{}@step={}", number, step + heal_after)});
    }
  }

  void read_expectation(const YAML::Node& node) {
    const auto read = [&](const YAML::Node& sentence, const std::string& job) {
      const std::string text = file_.text(sentence);
      drill_.expectations.push_back(at(sentence, [&] { return Expectation(job, text); }));
    };
    if (!node.IsMap()) {
      for (const Drill::Job& job : drill_.jobs) read(node, job.name);
      return;
    }
    for (const Field& field : file_.fields(node)) {
      for (const YAML::Node& sentence : file_.items(field.value))
        read(sentence, job_called(file_.text(field.place), field.place).name);
    }
  }

  YamlFile file_;
  Drill drill_;
};

}  // namespace

Drill read_drill(const std::filesystem::path& file) { return DrillReader(file).take(); }

std::string drill_text(const std::vector<Setting>& spec, const std::vector<Setting>& history,
                       const std::string& report_digest) {
  std::vector<Setting> settings = spec;
  std::erase_if(settings, [](const Setting& setting) {
    const std::set<std::string> of_the_run{"name", "pace", "priority", "json", "quiet"};
    return std::ranges::count(kFlags, setting.key) > 0 || is_local_key(setting.key) ||
           of_the_run.contains(setting.key);
  });
  YAML::Emitter out;
  out << YAML::BeginMap << "version" << kYamlVersion << "jobs" << YAML::BeginSeq << YAML::BeginMap;
  write_settings(out, settings);
  out << YAML::EndMap << YAML::EndSeq << "timeline" << YAML::BeginSeq;
  for (const Setting& entry : history) {
    const std::string verb(kVerbs[std::ranges::find(kFlags, entry.key) - kFlags.begin()]);
    out << std::map<std::string, std::string>{{verb, entry.value}};
  }
  out << YAML::EndSeq;
  if (!report_digest.empty()) out << "expect" << std::vector{"report is " + report_digest};
  out << YAML::EndMap << YAML::Newline;
  return out.c_str();
}

}  // namespace podemu
