#include "runtime/hlo/devices.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "chip/layout.h"
#include "runtime/program/ops/rules.h"

namespace podemu::hlo {
namespace {

void require_all(const Dims& sizes, int chips) {
  const double devices = std::ranges::fold_left(sizes, 1.0, std::multiplies());
  if (sizes.size() <= kDeepestNesting && devices == chips &&
      std::ranges::all_of(sizes, [](int64_t size) { return size > 0; }))
    return;
  throw BadInput("it arranges {} devices, and the program has {}", devices, chips);
}

Dims transposed(const Dims& devices, const Dims& sizes, const Dims& order) {
  require_dimensions("transpose", order, {DType::S32, sizes});
  if (order.size() != sizes.size())
    throw BadInput("{} does not name all axes of its devices", to_string(order));
  const Layout layout = Layout::dense(sizes).picked(order);
  Dims arranged(devices.size());
  for (const auto [index, device] : std::views::enumerate(arranged))
    device = devices[layout.place_of(index)];
  return arranged;
}

// [2,4]T(1,0), or 0,2,1,3
Dims read_order(Scanner& in, int chips) {
  if (in.peek() == '[') {
    const Dims sizes = in.integers("[]");
    require_all(sizes, chips);
    return in.accept("T") ? transposed(dim_range(0, chips), sizes, in.integers("()"))
                          : dim_range(0, chips);
  }
  Dims devices;
  do {
    devices.push_back(in.integer());
  } while (in.accept(","));
  if (std::ssize(devices) != chips ||
      !std::ranges::equal(std::ranges::to<std::set>(devices), dim_range(0, chips)))
    throw BadInput("it must list each of the devices 0 to {} once", chips - 1);
  return devices;
}

Groups in_groups_of(int64_t size, const Dims& devices) {
  Groups groups(devices.size() / size);
  for (const auto [index, device] : std::views::enumerate(devices))
    groups[index / size].push_back({static_cast<int32_t>(device)});
  return groups;
}

// The scanner stops at the comma before `device_ids`, so that comes as an attribute of its own.
Groups read_mesh_groups(Scanner in, std::string_view device_ids, int chips) {
  std::vector<std::string_view> axes;
  Dims sizes;
  in.each("[]", [&] {
    axes.push_back(in.quoted());
    in.expect("=");
    sizes.push_back(in.integer());
  });
  require_all(sizes, chips);
  Dims devices = dim_range(0, chips);
  if (!device_ids.empty()) {
    in = Scanner(device_ids);
    in.expect("(");
    devices = read_order(in, chips);
    in.expect(")");
  }
  // Each axis is cut in three: before the part that a group spans, that part, and after it.
  Dims parts;
  for (const int64_t size : sizes) parts.append_range(Dims{1, size, 1});
  Dims spanned;
  in.each("{}", [&] {
    const int64_t axis = std::ranges::find(axes, in.quoted()) - axes.begin();
    if (axis == std::ssize(axes))
      throw BadInput("its groups are along an axis that the mesh has not");
    spanned.push_back(3 * axis + 1);
    if (!in.accept(":")) return;
    in.expect("(");
    const int64_t before = in.integer();
    in.expect(")");
    const int64_t size = in.integer();
    if (std::min(before, size) < 1 || sizes[axis] % before != 0)
      throw BadInput("a part of an axis does not divide it");
    std::ranges::copy(Dims{before, size, sizes[axis] / before / size}, parts.begin() + 3 * axis);
  });
  require_all(parts, chips);
  const Dims order = joined(other_dims(std::ssize(parts), spanned), spanned);
  return in_groups_of(product(pick(parts, spanned)), transposed(devices, parts, order));
}

std::optional<Sharding> read_sharding(Scanner& in, int chips) {
  in.expect("{");
  std::optional<Sharding> sharding;
  if (in.accept_word("replicated")) sharding.emplace();
  if (in.accept("devices=")) {
    const Dims tiles = in.integers("[]");
    require_all(tiles, chips);
    in.accept("<=");
    const Dims devices = read_order(in, chips);
    const size_t replicated =
        in.accept_word("last_tile_dim_replicate") || in.accept("last_tile_dims={replicated}") ? 1
                                                                                              : 0;
    sharding.emplace();
    const Layout layout = Layout::dense(tiles);
    for (size_t dim = 0; dim + replicated < tiles.size(); ++dim) {
      Split split{tiles[dim], Dims(chips)};
      for (const auto [tile, device] : std::views::enumerate(devices))
        split.of_chip[device] = tile / layout.strides[dim] % tiles[dim];
      sharding->splits.push_back(tiles[dim] == 1 ? nullptr : std::make_shared<Split>(split));
    }
  }
  if (in.until("").contains("manual")) sharding.reset();
  in.expect("}");
  return sharding;
}

}  // namespace

Groups read_lists(std::string_view text, int chips) {
  Groups groups;
  Scanner in(text);
  in.each("{}", [&] {
    std::vector<ChipId>& group = groups.emplace_back();
    for (const int64_t device : in.integers()) {
      if (device < 0 || device >= chips)
        throw BadInput("it names device {}, and the program has {}", device, chips);
      group.push_back({static_cast<int32_t>(device)});
    }
  });
  return groups;
}

Groups read_groups(const Attributes& attributes, int chips) {
  const std::string_view text = attributes["replica_groups"];
  Scanner in(text);
  if (in.accept("mesh")) return read_mesh_groups(in, attributes["device_ids"], chips);
  if (in.peek() == '[') {
    const Dims sizes = in.integers("[]");
    if (sizes.size() != 2) throw BadInput("its groups need a number and a size");
    require_all(sizes, chips);
    in.expect("<=");
    return in_groups_of(sizes[1], read_order(in, chips));
  }
  const Groups groups = text.empty() ? Groups() : read_lists(text, chips);
  return groups.empty() ? whole_slice(chips) : groups;
}

std::vector<std::optional<Sharding>> read_shardings(std::string_view text, int chips) {
  Scanner in(text);
  Scanner ahead = in;
  if (!ahead.accept("{")) return {std::nullopt};
  if (ahead.peek() != '{') return {read_sharding(in, chips)};
  std::vector<std::optional<Sharding>> shardings;
  in.each("{}", [&] { shardings.push_back(read_sharding(in, chips)); });
  return shardings;
}

}  // namespace podemu::hlo
