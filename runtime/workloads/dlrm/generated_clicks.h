#pragma once

#include <memory>

#include "runtime/workloads/dlrm/clicks.h"
#include "runtime/workloads/dlrm/dlrm_config.h"

namespace podemu {

// Bags of Zipf-distributed ids, and uniform dense features. Each of those features, and each id of
// the first tables, moves the odds of a click up or down. `config` is resolved.
std::shared_ptr<const Clicks> generated_clicks(const DlrmConfig& config, uint64_t seed);

}  // namespace podemu
