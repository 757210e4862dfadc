#pragma once

#include <CLI/CLI.hpp>

#include <string>

namespace podemu {

class DoctorCommand {
 public:
  void add_to(CLI::App& command);
  // Returns the exit status.
  int run() const;

 private:
  std::string hostfile_;
  std::string timeout_ = "15s";
  bool json_ = false;
};

}  // namespace podemu
