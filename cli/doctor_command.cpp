#include "cli/doctor_command.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/interrupts.h"
#include "cli/command_line.h"
#include "runtime/launch/doctor.h"

namespace podemu {

void DoctorCommand::add_to(CLI::App& command) {
  command.add_option("--hostfile", hostfile_, "Check these hosts too")->type_name("FILE");
  command.add_option("--timeout", timeout_, "For each answer")->capture_default_str();
  command.add_flag("--json", json_, "Print one JSON object");
}

int DoctorCommand::run() const {
  constexpr std::array<const char*, 3> kVerdicts{"ok", "warning", "problem"};
  const auto limit = host_duration<std::chrono::milliseconds>("--timeout", timeout_, kSecond);
  catch_interrupts(false);
  const std::vector<Diagnosis> findings = examine(hostfile_, limit);
  if (interrupts() > 0) return kInterruptedStatus;
  const bool is_sound =
      std::ranges::count(findings, Diagnosis::Verdict::Problem, &Diagnosis::verdict) == 0;
  nlohmann::ordered_json json{{"ok", is_sound}};
  size_t width = 0;
  for (const Diagnosis& finding : findings) width = std::max(width, finding.topic.size());
  std::string text;
  for (const auto& [verdict, topic, found, remedy] : findings) {
    const char* word = kVerdicts[static_cast<size_t>(verdict)];
    json["findings"].push_back(
        {{"verdict", word}, {"topic", topic}, {"text", found}, {"remedy", remedy}});
    text += fmt::format("{:<9}{:<{}}  {}\n", word, topic, width, found);
    if (!remedy.empty()) text += fmt::format("{:<9}{:<{}}  Fix: {}\n", "", "", width, remedy);
  }
  print_result(json_ ? json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"
                     : text);
  return is_sound ? kDone : kFailed;
}

}  // namespace podemu
