#include "invariants.h"

#include <fmt/ranges.h>

#include "base/errors.h"
#include "simulated_job.h"

namespace podemu::test {
namespace {

void for_each_footprint(const Ledger& ledger, const std::function<void(const Footprint&)>& use) {
  for (const int id : ledger.live_jobs()) {
    const JobRecord& job = ledger.job(id);
    use(job.footprint());
    if (job.standby.site.is_complete()) use(job.standby_footprint(job.standby.site));
  }
}

JobOptions without_history(const Job& job) {
  JobOptions options = job.options();
  options.faults = options.heals = options.rewires = options.events = {};
  return options;
}

}  // namespace

void check_no_chip_is_used_twice(const Ledger& ledger) {
  std::vector<ChipMask> used(ledger.cubes());
  for_each_footprint(ledger, [&](const Footprint& slice) {
    for (ChipId id; id.value < slice.topology().chips(); ++id.value) {
      const PodChip chip = slice.pod_chip(id);
      if (chip.cube == Site::kVacant) continue;
      if ((used.at(chip.cube) >> chip.place & 1) != 0)
        throw JobFailure("{} is used twice", to_string(Part{Part::Kind::Chip, chip}));
      used[chip.cube] |= ChipMask{1} << chip.place;
    }
  });
}

void check_no_port_is_used_twice(const Ledger& ledger) {
  int owned = 0;
  for_each_footprint(ledger, [&](const Footprint& slice) {
    owned += 2 * static_cast<int>(cross_connects(slice).size());
    if (!slice.site().is_complete()) return;
    const Discovery discovery(ledger.board(), slice);
    if (!discovery.surprises.empty()) throw JobFailure("{}", discovery.surprises[0].description);
  });
  int lit = 0;
  for (int number = 0; number < kSwitches; ++number) {
    const Switch optical{number / kSwitchesPerAxis, number % kSwitchesPerAxis};
    for (int port = 0; port < 2 * ledger.cubes(); ++port)
      lit += ledger.board().joined_to({optical, port}) ? 1 : 0;
  }
  if (lit != owned) throw JobFailure("{} ports are joined, and the jobs need {}", lit, owned);
}

void check_values(const Job& job, const Report& report, const std::filesystem::path& folder) {
  JobOptions options = without_history(job);
  options.steps = report.end.step;
  options.checkpoint_every.reset();
  for (const Incident& incident : report.incidents) {
    if (incident.kind == Entry::Kind::Rewire && incident.response.downtime.count > 0)
      options.rewires.push_back(fmt::format("{}@step={}", incident.target, incident.moment.step));
  }
  const Job twin(options.rebuild(job.topology()), job.topology(), options);
  Processes processes(twin, folder);
  while (processes.course().turn(1) != Course::Turn::Done) {
  }
  const RunFacts wanted = processes.finish().run.value();
  if (report.run.value().digest != wanted.digest || report.run.value().losses != wanted.losses)
    throw JobFailure("the values differ from the fault-free run's:\n{}", to_text(report));
}

void check_replay(const Job& job, Report report) {
  JobOptions options = without_history(job);
  const std::map<std::string, std::vector<std::string>*> lists{{"fault", &options.faults},
                                                               {"heal", &options.heals},
                                                               {"rewire", &options.rewires},
                                                               {"event", &options.events}};
  for (const Setting& flag : report.history) lists.at(flag.key)->push_back(flag.value);
  const Report replay = Job(options.rebuild(job.topology()), job.topology(), options).predict();
  report.run.reset();
  if (report_digest(replay) != report_digest(report)) {
    throw JobFailure("the replay with {} differs:\n{}{}", fmt::join(report.replay_flags, " "),
                     to_text(report), to_text(replay));
  }
}

}  // namespace podemu::test
