#include "ocs/trigger.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {

constexpr size_t kLongestFault = 200;

bool Trigger::is_due(const Moment& now) const {
  return kind == Kind::Time ? moment.time <= now.time : moment.step <= now.step;
}

std::string to_string(const Trigger& trigger) {
  if (trigger.kind == Trigger::Kind::Step) return fmt::format("@step={}", trigger.moment.step);
  return trigger.kind == Trigger::Kind::Time ? "@t=" + to_exact_string(trigger.moment.time) : "";
}

Triggered parse_trigger(std::string_view text) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  if (text.size() > kLongestFault || !std::ranges::all_of(text, is_ascii)) {
    throw BadInput("a fault is at most {} ASCII characters, like link:1,0,0:+y@step=3",
                   kLongestFault);
  }
  const std::string lower = lowercase(text);
  const auto parts = split(lower, '@');
  const std::string target(parts[0]);
  if (parts.size() == 1) return {target, {}};

  const auto setting = split(parts[1], '=');
  if (parts.size() == 2 && setting.size() == 2) {
    if (setting[0] == "t")
      return {target, {Trigger::Kind::Time, {.time = parse_duration(setting[1])}}};
    const auto step = parse_count(setting[1]);
    if (setting[0] == "step" && step) return {target, Trigger::at_step(*step)};
  }
  throw BadInput("fault '{}': say when with one of @step=3 or @t=2.5ms", text);
}

}  // namespace podemu
