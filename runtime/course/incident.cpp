#include "runtime/course/incident.h"

#include <fmt/format.h>

#include "base/text.h"

namespace podemu {

std::string describe(const Incident& incident, bool with_number) {
  const std::string when =
      fmt::format("in step {} at {}", incident.moment.step, to_string(incident.moment.time));
  if (!incident.is_fault()) {
    return fmt::format("{}{} {}", name(incident.kind),
                       incident.target.empty() ? "" : " to " + incident.target, when);
  }
  const std::string fault =
      incident.target + (with_number ? fmt::format(" (fault {})", incident.number) : "");
  if (incident.change.state == FaultState::Cancelled) return fault + " was healed before it fired";
  if (incident.change.trigger.kind == Trigger::Kind::FromStart) {
    const char* effect = incident.response.kind == "reroute" ? "routed round" : "in effect";
    return fmt::format("{} is {} from the start", fault, incident.is_onset() ? effect : "healed");
  }
  std::string text = fmt::format("{} {} {}: epoch {}", fault,
                                 incident.is_onset() ? "failed" : "healed", when, incident.epoch);
  if (incident.pause.count > 0) text += ", rerouted in " + to_string(incident.pause);
  if (incident.resent.count > 0) text += "; " + to_string(incident.resent) + " was sent again";
  return text;
}

std::string describe_alarm(const Incident& incident) {
  const Response& response = incident.response;
  if (response.noticed_by.empty()) return "nothing noticed " + incident.target;
  return fmt::format("{} noticed after {}: {}", response.noticed_by,
                     to_string(response.noticed_after), response.evidence);
}

std::string describe_cost(const Incident& incident) {
  const Response& response = incident.response;
  std::string text;
  if (response.downtime.count > 0) {
    text = fmt::format("{}: down for {}, {} lost", response.kind, to_string(response.downtime),
                       counted(response.lost_steps, "step"));
  }
  const auto add = [&](const std::string& clause) { text += (text.empty() ? "" : "; ") + clause; };
  if (response.break_even)
    add(fmt::format("moving breaks even at {} left", counted(*response.break_even, "step")));
  if (!response.note.empty()) add(response.note);
  return text;
}

}  // namespace podemu
