#pragma once

namespace podemu {

// In a workload's config, a zero leaves the choice to us.
void default_to(auto& setting, auto value) {
  if (setting == 0) setting = value;
}

}  // namespace podemu
