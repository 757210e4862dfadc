#include "chip/memory.h"

#include <algorithm>
#include <functional>

#include "base/errors.h"

namespace podemu {

OpTime op_time(const Hardware& hardware, const Work& work, std::span<const Memory> inputs,
               std::span<const Memory> outputs) {
  Picoseconds hbm;
  Picoseconds cmem;
  Bytes moved;
  Cycles latency;
  const auto move = [&](Bytes size, Memory memory, BytesPerSecond MemoryLevel::* direction) {
    const MemoryLevel& level = memory == Memory::Hbm ? hardware.hbm : hardware.cmem;
    (memory == Memory::Hbm ? hbm : cmem) += size / level.*direction;
    moved += size;
    latency = std::max(latency, level.latency);
  };
  for (size_t i = 0; i < inputs.size(); ++i) move(work.reads[i], inputs[i], &MemoryLevel::read);
  for (size_t i = 0; i < outputs.size(); ++i) move(work.writes[i], outputs[i], &MemoryLevel::write);

  // Every byte is written into VMEM once and read out once.
  const Picoseconds vmem = std::max(moved / hardware.vmem.read, moved / hardware.vmem.write);
  const Picoseconds traffic = std::max({hbm, cmem, vmem});
  const Picoseconds compute = hardware.time(std::max(work.mxu, work.vector));

  // Inputs and outputs are both double-buffered, so a block is a quarter of VMEM. Traffic and
  // compute overlap, except for one block's worth while the pipeline fills and drains.
  const int64_t blocks =
      std::max<int64_t>(1, ceil_div(moved.count, hardware.vmem.capacity.count / 4));
  return {hardware.time(hardware.op_issue + latency) + std::max(traffic, compute) +
              std::min(traffic, compute) / blocks,
          hbm};
}

Bytes total_size(std::span<const HbmUse> uses) {
  Bytes total;
  for (const HbmUse& use : uses) total += use.size;
  return total;
}

void require_hbm_fits(const Hardware& hardware, std::vector<HbmUse> live) {
  const Bytes total = total_size(live);
  if (total <= hardware.hbm.capacity) return;

  constexpr size_t kListed = 4;
  std::ranges::stable_sort(live, std::greater<>(), &HbmUse::size);
  std::string largest;
  for (const HbmUse& use : std::span(live).first(std::min(kListed, live.size()))) {
    largest += fmt::format("\n  {:>10}  {}", to_string(use.size), use.label);
  }
  throw BadInput(
      "the job needs {} of HBM on each chip, and a chip has {}; shard it over more chips, or use "
      "a smaller batch or size. Its largest live buffers:{}",
      to_string(total), to_string(hardware.hbm.capacity), largest);
}

}  // namespace podemu
