#pragma once

#include "runtime/job/feed.h"
#include "runtime/workloads/dlrm/clicks.h"
#include "runtime/workloads/dlrm/dlrm_config.h"

namespace podemu {

// From the config's file, over and over, or else generated. `config` is resolved.
std::shared_ptr<const Clicks> clicks_for(const DlrmConfig& config, uint64_t seed);

// Gives each chip the next run of samples: ids, offsets, dense features and labels.
Feed click_feed(std::shared_ptr<const Clicks> clicks, const TableLayout& layout,
                int64_t dense_features);

}  // namespace podemu
