#pragma once

#include <CLI/CLI.hpp>

#include <string>

namespace podemu {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

// Runs `program`, which defines its flags, parses them and acts. Turns whatever it throws into a
// message and an exit status.
using CommandLineProgram = int (*)(CLI::App& app, int argc, char** argv);
int run_command_line(const char* name, CommandLineProgram program, int argc, char** argv);

// Writes a result to standard output. Throws JobFailure if that fails.
void print_result(const std::string& text);

}  // namespace podemu
