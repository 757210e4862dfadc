#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace podemu {

// A program to start, without a shell and in a session of its own. So Ctrl-C reaches only its
// parent, which can end it in order.
struct Child {
  static constexpr int kCannotStart = 127;

  std::vector<std::string> words;
  std::vector<std::string> environment;  // NAME=VALUE, on top of ours.
  int input = -1;                        // Descriptors. By default /dev/null,
  int output = 1;                        // and our own.
  int errors = 2;
  bool outlives_us = false;  // Otherwise it gets SIGTERM when the calling thread ends.

  pid_t start() const;  // Throws JobFailure.
};

// Its exit status, or 128 plus the signal that ended it. None while it runs.
std::optional<int> exit_status(pid_t child);
std::string describe_exit(int status);  // "signal 9" or "status 3"

inline constexpr std::string_view kComplaintPrefix = "podemu: ";
// The last error that a podemu process wrote to this file, in ASCII.
std::string complaint_in(const std::filesystem::path& errors);

std::filesystem::path own_program();

}  // namespace podemu
