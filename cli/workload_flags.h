#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>

#include "cli/collective_flags.h"
#include "cli/dlrm_flags.h"
#include "runtime/workloads/hlo/hlo_workload.h"
#include "runtime/workloads/matmul.h"
#include "runtime/workloads/transformer_config.h"

namespace podemu {

// The WORKLOAD argument, and the flags that shape each workload.
class WorkloadFlags {
 public:
  void add_to(CLI::App& command);

  // One for each size of a range. Throws BadInput, also for a flag of another workload.
  std::vector<Workload> build(const CLI::App& command, const Topology& topology,
                              Precision precision) const;
  const std::string& given_name() const { return name_; }
  std::optional<int64_t> default_steps() const;
  bool is_driven() const;
  // None, unless the workload is for a certain number of chips.
  std::optional<std::string> own_slice() const;
  bool is_range() const { return collective_.is_range(); }
  // Throws BadInput if the workload is one collective, and that cannot use this algorithm.
  void require_choice_of(Algorithm algorithm) const;

 private:
  void require_only(const CLI::App& command, const std::string& group) const;

  hlo::Module& module() const;
  void place_devices(const Topology& topology) const;

  std::string name_;
  std::string seed_ = "0";
  std::optional<std::string> dtype_;
  CollectiveFlags collective_;
  DlrmFlags dlrm_;
  MatmulConfig matmul_;
  HloConfig hlo_;
  std::optional<std::string> devices_;
  mutable std::optional<hlo::Module> module_;
  int64_t batch_ = 0;
  double learning_rate_ = 0;
  TransformerConfig transformer_;
  std::string mlp_ = "gelu";
};

}  // namespace podemu
