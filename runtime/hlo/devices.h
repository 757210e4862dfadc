#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ici/collectives/collective.h"
#include "runtime/checkpoint/sharding.h"
#include "runtime/hlo/scanner.h"

// The ways in which HLO lists devices, each given as if device d were chip d. These throw BadInput.

namespace podemu::hlo {

// {{0,1},{2,3}}
Groups read_lists(std::string_view text, int chips);
// Of a collective: those lists, [2,2]<=[4], or mesh['x'=2,'y'=2] {'y'}. None stands for all.
Groups read_groups(const Attributes& attributes, int chips);

// One for each array of a tuple, or one for all. None where it does not say how chips share it.
std::vector<std::optional<Sharding>> read_shardings(std::string_view text, int chips);

}  // namespace podemu::hlo
