#pragma once

#include <span>
#include <string>

#include "runtime/report/report.h"

namespace podemu {

// For a report: the bandwidths and the physical bound.
std::string describe(const CollectiveFacts& facts);

// The reports of one collective at several sizes, as a table in the manner of nccl-tests.
std::string to_table(std::span<const Report> reports);

}  // namespace podemu
