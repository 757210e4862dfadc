#include "runtime/course/holdings.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "chip/sparse/row_store.h"

namespace podemu {
namespace {

StateSize size_of(const std::vector<StateArray>& arrays, int chips) {
  StateSize size{.chips = chips};
  for (const StateArray& array : arrays) {
    size.whole +=
        array.tables ? TableLayout(*array.tables, chips).whole_size() : array.whole().bytes();
    size.on_a_chip += array.shard.bytes();
  }
  return size;
}

}  // namespace

std::shared_ptr<const Split> split_by_chip(int chips) {
  auto split = std::make_shared<Split>(Split{chips, std::vector<int64_t>(chips)});
  std::ranges::iota(split->of_chip, 0);
  return split;
}

StateArray tables_array(int parameter, const Shape& shard, const TableLayout& layout) {
  return {parameter,
          shard,
          {layout.spec().name, {layout.has_exchange() ? split_by_chip(layout.chips()) : nullptr}},
          layout.spec()};
}

Holdings::Holdings(std::vector<StateArray> arrays, int chips, const Hardware& hardware)
    : arrays_(std::move(arrays)), chips_(chips), times_(hardware, size_of(arrays_, chips)) {}

std::optional<std::string> Holdings::lost_array(const std::vector<ChipId>& lost) const {
  std::set<std::vector<std::shared_ptr<const Split>>> tried;
  for (const StateArray& array : arrays_) {
    if (tried.insert(array.sharding.splits).second &&
        std::ranges::count(array.sources(chips_, lost), std::optional<ChipId>()) > 0)
      return array.sharding.name;
  }
  return std::nullopt;
}

}  // namespace podemu
