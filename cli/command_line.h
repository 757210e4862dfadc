#pragma once

#include <CLI/CLI.hpp>

#include <chrono>
#include <string>

#include "base/errors.h"
#include "base/units.h"

namespace podemu {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;

// Runs `program`, which defines its flags, parses them and acts. Turns whatever it throws into a
// message and an exit status.
using CommandLineProgram = int (*)(CLI::App& app, int argc, char** argv);
int run_command_line(const char* name, CommandLineProgram program, int argc, char** argv);

// As app.parse. Shells call with `__complete` and the words so far, and are answered here.
void parse_command_line(CLI::App& app, int argc, char** argv);

void add_listen_flag(CLI::App& command, std::string& value);

// From 1 to `most`. Throws BadInput.
int64_t parse_size(std::string_view flag, std::string_view text, int64_t most);
// A flag that takes one. A `value` of 0 is no default to show.
void add_size(CLI::App& command, const char* group, const std::string& flag, int64_t& value,
              const char* help, int64_t most);

// The value of a flag that gives host time, of at most a day. Throws BadInput.
template <class Duration>
Duration host_duration(std::string_view flag, const std::string& text, Picoseconds least = {}) {
  constexpr Picoseconds kDay = kSecond * 86'400;
  const Picoseconds duration = parse_duration(text);
  if (duration < least || duration > kDay)
    throw BadInput("{} takes from {} to a day, not {}", flag, to_exact_string(least), text);
  return std::chrono::ceil<Duration>(
      std::chrono::nanoseconds(static_cast<int64_t>(duration.count / kNanosecond.count)));
}

// Writes a result to standard output. Throws JobFailure if that fails.
void print_result(const std::string& text);

}  // namespace podemu
