#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace podemu {

// What the last of `words` may become, a line each; nothing if that is a file's name, or unknown.
// An option's values are those in lower case in its type name, as in `tpu|balanced|FILE`.
std::string completions(const CLI::App& app, std::vector<std::string> words);

}  // namespace podemu
