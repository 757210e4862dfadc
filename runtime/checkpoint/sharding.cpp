#include "runtime/checkpoint/sharding.h"

#include <map>
#include <ranges>

#include "chip/runs.h"

namespace podemu {

Shape StateArray::whole() const {
  Dims dims = shard.dims;
  for (size_t i = 0; i < sharding.splits.size(); ++i) {
    if (sharding.splits[i]) dims[i] *= sharding.splits[i]->blocks;
  }
  return {shard.type, dims};
}

Dims StateArray::origin(ChipId chip) const {
  Dims origin(shard.dims.size());
  for (size_t i = 0; i < sharding.splits.size(); ++i) {
    if (sharding.splits[i]) origin[i] = shard.dims[i] * sharding.splits[i]->of_chip[chip.value];
  }
  return origin;
}

std::vector<std::optional<ChipId>> StateArray::sources(int chips,
                                                       const std::vector<ChipId>& lost) const {
  std::vector<bool> is_lost(chips);
  for (const ChipId chip : lost) is_lost[chip.value] = true;
  std::map<Dims, std::optional<ChipId>> holders;
  for (ChipId chip{chips - 1}; chip.value >= 0; --chip.value) {
    if (!is_lost[chip.value]) holders[origin(chip)] = chip;
  }
  std::vector<std::optional<ChipId>> sources(chips);
  for (ChipId chip; chip.value < chips; ++chip.value) sources[chip.value] = holders[origin(chip)];
  return sources;
}

std::vector<ChipId> StateArray::sources_among(std::vector<ChipId> some, int chips) const {
  const std::vector<std::optional<ChipId>> all = sources(chips);
  std::erase_if(some, [&](ChipId chip) { return all[chip.value] != chip; });
  return some;
}

Tensor StateArray::cut(const std::byte* whole, ChipId chip) const {
  Tensor part{shard, std::vector<std::byte>(shard.bytes().count)};
  Workers caller;
  Runs::window(this->whole(), origin(chip), shard.dims).read(part.data.data(), whole, caller);
  return part;
}

Tensor StateArray::join(const std::vector<ChipId>& chips, const std::vector<Tensor>& shards) const {
  Tensor all{whole()};
  all.data.resize(all.shape.bytes().count);
  Workers caller;
  for (const auto [chip, part] : std::views::zip(chips, shards))
    Runs::window(all.shape, origin(chip), shard.dims)
        .write(all.data.data(), part.data.data(), caller);
  return all;
}

}  // namespace podemu
