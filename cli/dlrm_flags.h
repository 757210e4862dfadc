#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>

#include "runtime/workloads/dlrm/dlrm_config.h"

namespace podemu {

// The flags that only `dlrm` has.
class DlrmFlags {
 public:
  static constexpr const char* kGroup = "dlrm";

  void add_to(CLI::App& command);
  // It reads the data file, once. Throws BadInput.
  DlrmConfig config() const;

 private:
  DlrmConfig config_;
  std::optional<std::string> data_;
  bool has_bottom_mlp_ = false;
  mutable std::shared_ptr<const ClickFile> file_;
};

}  // namespace podemu
