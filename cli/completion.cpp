#include "cli/completion.h"

#include <set>

#include "base/text.h"

namespace podemu {
namespace {

void add_values(const CLI::Option& option, std::set<std::string>& choices) {
  const std::string type = option.get_type_name();
  for (const std::string_view value : split(split(type, ':')[0], '|')) {
    if (!value.empty() && value == lowercase(value)) choices.emplace(value);
  }
}

}  // namespace

std::string completions(const CLI::App& app, std::vector<std::string> words) {
  // bash makes a word of each =, and the other shells do not.
  if (words.empty() || words.back() == "=") words.emplace_back();
  std::erase(words, "=");
  std::string flag;
  if (const size_t sign = words.back().find('=');
      words.back().starts_with("--") && sign != std::string::npos) {
    flag = words.back().substr(0, sign + 1);
    words.push_back(words.back().substr(sign + 1));
    words[words.size() - 2].resize(sign);
  }
  const CLI::App* command = &app;
  std::vector<const CLI::Option*> options = app.get_options();
  const CLI::Option* awaiting = nullptr;
  bool has_argument = false;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    const auto named =
        command->get_subcommands([&](const CLI::App* it) { return it->check_name(words[i]); });
    if (!named.empty()) {
      command = named[0];
      if (!command->get_fallthrough()) options.clear();
      std::ranges::copy(command->get_options(), std::back_inserter(options));
    } else if (!words[i].starts_with('-')) {
      has_argument = true;
    }
    for (const CLI::Option* option : options) {
      if (words[i].starts_with('-') && option->check_name(words[i]) &&
          option->get_items_expected_max() > 0)
        awaiting = option;
    }
  }
  const std::string& typed = words.back();
  std::set<std::string> choices;
  if (awaiting != nullptr) {
    add_values(*awaiting, choices);
  } else {
    for (const CLI::App* next : command->get_subcommands({})) {
      if (!next->get_group().empty()) choices.insert(next->get_name());
    }
    for (const CLI::Option* option : options) {
      if (option->get_positional() && !has_argument) add_values(*option, choices);
      if (typed.starts_with('-') && !option->get_lnames().empty())
        choices.insert("--" + option->get_lnames()[0]);
    }
  }
  std::string lines;
  for (const std::string& choice : choices) {
    if (choice.starts_with(typed)) lines.append(flag).append(choice).append("\n");
  }
  return lines;
}

}  // namespace podemu
