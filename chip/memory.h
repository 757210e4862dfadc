#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chip/hardware.h"
#include "chip/kernel.h"

namespace podemu {

// Where a buffer lives between ops. VMEM holds only the blocks that an op is working on.
enum class Memory : uint8_t { Hbm, Cmem };

struct OpTime {
  Picoseconds total;
  Picoseconds hbm;  // Of that, how long it needs all of the HBM's bandwidth.
};

// How long the chip takes for `work` whose inputs and outputs live in the given memories.
OpTime op_time(const Hardware& hardware, const Work& work, std::span<const Memory> inputs,
               std::span<const Memory> outputs);

struct HbmUse {
  std::string label;
  Bytes size;
};

Bytes total_size(std::span<const HbmUse> uses);

// HBM is accounting, never a host allocation. Throws BadInput, naming the largest buffers, if
// those that are live at once do not fit.
void require_hbm_fits(const Hardware& hardware, std::vector<HbmUse> live);

}  // namespace podemu
