#pragma once

#include <CLI/CLI.hpp>

#include <functional>
#include <string>

namespace podemu {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

// Parses the arguments, runs `act`, and turns whatever either throws into a message and a status.
int run_command_line(CLI::App& app, int argc, char** argv, const std::function<int()>& act);

// Writes a result to standard output. Throws JobFailure if that fails.
void print_result(const std::string& text);

}  // namespace podemu
