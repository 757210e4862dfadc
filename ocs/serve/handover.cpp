#include "ocs/serve/handover.h"

#include <array>
#include <cstdlib>

#include "base/text.h"

namespace podemu {
namespace {

constexpr std::array<const char*, 5> kVariables{"PODEMU_JOB_CONTROLLER", "PODEMU_JOB_ID",
                                                "PODEMU_JOB_NAME", "PODEMU_JOB_SCRATCH",
                                                "PODEMU_JOB_SUBMITTED"};

}  // namespace

std::vector<std::string> Handover::as_environment() const {
  std::vector<std::string> values{controller, std::to_string(job), name, scratch,
                                  is_submitted ? "1" : "0"};
  for (size_t i = 0; i < values.size(); ++i) values[i].insert(0, std::string(kVariables[i]) + "=");
  return values;
}

std::optional<Handover> Handover::from_environment() {
  std::vector<std::string> values;
  for (const char* variable : kVariables) {
    const char* value = std::getenv(variable);
    if (value == nullptr) return std::nullopt;
    values.emplace_back(value);
  }
  return Handover{values[0], static_cast<int>(parse_count(values[1]).value_or(0)), values[2],
                  values[3], values[4] == "1"};
}

}  // namespace podemu
