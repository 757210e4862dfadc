#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>

#include "runtime/job/workload.h"
#include "runtime/workloads/matmul.h"
#include "runtime/workloads/transformer_config.h"

namespace podemu {

// The WORKLOAD argument, and the flags that shape each workload.
class WorkloadFlags {
 public:
  void add_to(CLI::App& command);

  // Throws BadInput, also for a flag of another workload.
  Workload build(const CLI::App& command, const Topology& topology, Precision precision) const;
  int64_t default_steps() const;

 private:
  void require_only(const CLI::App& command, const std::string& group) const;

  std::string name_;
  std::string seed_ = "0";
  std::optional<std::string> dtype_;
  std::string bytes_ = "1MiB";
  MatmulConfig matmul_;
  TransformerConfig transformer_;
  std::string mlp_ = "gelu";
  std::optional<std::string> mesh_;
};

}  // namespace podemu
