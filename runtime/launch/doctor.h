#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace podemu {

struct Diagnosis {
  enum class Verdict : uint8_t { Ok, Warning, Problem };

  Verdict verdict = Verdict::Ok;
  std::string topic;
  std::string text;
  std::string remedy;
};

// Checks this host, and those of `hostfile` unless that is empty. No host is awaited for longer
// than `limit`. Throws BadInput if the file is unsound.
std::vector<Diagnosis> examine(const std::filesystem::path& hostfile,
                               std::chrono::milliseconds limit);

// What examine starts on the hosts: each process sends a long message to every other.
void meet_all_processes();

}  // namespace podemu
