#pragma once

#include <CLI/CLI.hpp>

#include "ocs/serve/serve.h"

namespace podemu {

class ServeCommand {
 public:
  void add_to(CLI::App& command);
  void run();

 private:
  ServeOptions options_;
  std::optional<int> most_processes_;
  std::string listen_ = "auto";
  std::string pod_;
  bool quiet_ = false;
};

}  // namespace podemu
