#include "ocs/faults/trigger.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr size_t kLongestFault = 200;
constexpr std::array<std::string_view, 4> kRecoveries{"auto", "reroute", "reconfigure", "standby"};

// Says whether it is a setting, and a new one.
bool read_setting(std::string_view text, Triggered& into) {
  const auto setting = split(text, '=');
  const bool is_untimed = into.trigger.kind == Trigger::Kind::FromStart;
  const std::optional<int64_t> count = parse_count(setting.back());
  const auto is = [&](std::string_view key) { return setting.size() == 2 && setting[0] == key; };
  if (text == "now" && is_untimed) {
    into.trigger = Trigger::now();
  } else if (is("t") && is_untimed) {
    into.trigger = Trigger::at_time(parse_duration(setting[1]));
  } else if (is("step") && is_untimed && count) {
    into.trigger = Trigger::at_step(*count);
  } else if (is("recovery") && !into.pins.recovery) {
    into.pins.recovery = parse_recovery(setting[1]);
  } else if (is("checkpoint") && !into.pins.checkpoint && count) {
    into.pins.checkpoint = count;
  } else if (is("until") && !into.pins.until) {
    into.pins.until = parse_duration(setting[1]);
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool Trigger::is_due(const Moment& now) const {
  return kind == Kind::Time ? moment.time <= now.time : moment.step <= now.step;
}

std::string to_string(const Trigger& trigger) {
  if (trigger.kind == Trigger::Kind::Step) return fmt::format("@step={}", trigger.moment.step);
  if (trigger.kind == Trigger::Kind::Time) return "@t=" + to_exact_string(trigger.moment.time);
  return trigger.kind == Trigger::Kind::Now ? "@now" : "";
}

std::string_view name(Recovery recovery) { return kRecoveries[static_cast<size_t>(recovery)]; }

Recovery parse_recovery(std::string_view text) {
  const auto* found = std::ranges::find(kRecoveries, lowercase(trim(text)));
  if (found == kRecoveries.end()) {
    throw BadInput("'{}' is not a recovery; use auto, reroute, reconfigure or standby",
                   excerpt(text));
  }
  return static_cast<Recovery>(found - kRecoveries.begin());
}

std::string to_string(const Pins& pins) {
  std::string text;
  if (pins.recovery) text += fmt::format("@recovery={}", name(*pins.recovery));
  if (pins.checkpoint) text += fmt::format("@checkpoint={}", *pins.checkpoint);
  if (pins.until) text += "@until=" + to_exact_string(*pins.until);
  return text;
}

Triggered parse_trigger(std::string_view text) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (text.size() > kLongestFault || !std::ranges::all_of(trim(text), is_plain)) {
    throw BadInput("a fault is at most {} ASCII characters, like link:1,0,0:+y@step=3",
                   kLongestFault);
  }
  const std::string lower = lowercase(text);
  const auto parts = split(lower, '@');
  Triggered triggered{std::string(parts[0])};
  for (const std::string_view setting : std::span(parts).subspan(1)) {
    if (!read_setting(setting, triggered))
      throw BadInput("'{}': say when with one of @step=3 or @t=2.5ms", text);
  }
  return triggered;
}

}  // namespace podemu
