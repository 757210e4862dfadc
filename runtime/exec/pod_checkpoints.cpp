// A process that sees the lead's folder reads and writes its own chips' blocks there. The others'
// blocks pass through the lead, a bounded amount at a time.

#include <fcntl.h>

#include <algorithm>
#include <random>

#include "base/errors.h"
#include "base/files.h"
#include "runtime/exec/pod.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRelayedFile = "shard-relayed.safetensors";

void in_portions(const std::vector<ChipId>& chips, const Shape& shard, auto use) {
  constexpr Bytes kPortion = kMiB * 64;
  const int64_t count = std::max<int64_t>(1, kPortion.count / (shard.bytes().count + 1));
  for (int64_t first = 0; first < std::ssize(chips); first += count) {
    use(std::vector(chips.begin() + first,
                    chips.begin() + std::min(first + count, std::ssize(chips))));
  }
}

// Some chips' tables, on their way through the lead.
struct LeadStores {
  explicit LeadStores(const std::vector<ChipId>& chips) : stores(chips.size()) {
    for (size_t i = 0; i < chips.size(); ++i) by_chip[chips[i]] = &stores[i];
  }

  std::vector<RowStore> stores;
  StoresByChip by_chip;
};

}  // namespace

// Another host may have a folder of its own by that name, or an old view of ours. Neither holds a
// file that was made just now.
Pod::Access Pod::access_to(const fs::path& folder) {
  std::vector<Reply> replies(world_.processes());
  if (world_.spans_hosts()) {
    const fs::path mark = folder / fmt::format(".mark-{:08x}", std::random_device()());
    const Descriptor made(open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR));
    if (made.number() >= 0) replies = ask_all(command::Look{mark});
    std::error_code ignored;
    fs::remove(mark, ignored);
  }
  Access access;
  for (int process = 0; process < world_.processes(); ++process) {
    const std::vector<ChipId>& chips = placement_.chips_of(process);
    if (process == 0 || replies[process].sees_file || !world_.spans_hosts()) {
      access.direct.push_back(process);
    } else {
      access.relayed.insert(access.relayed.end(), chips.begin(), chips.end());
    }
  }
  return access;
}

std::vector<FileSum> Pod::save(const command::Save& order) {
  const Access access = access_to(order.folder);
  std::vector<FileSum> files;
  for (const Reply& reply : ask(access.direct, order)) {
    if (!reply.file_error.empty()) throw JobFailure("{}", reply.file_error);
    files.insert(files.end(), reply.files.begin(), reply.files.end());
  }
  if (access.relayed.empty()) return files;

  std::vector<Block> blocks;
  std::vector<std::vector<ChipId>> holders;  // By array.
  for (const StateArray& array : order.arrays) {
    holders.push_back(array.sources_among(access.relayed, topology_.chips()));
    if (array.tables) save_relayed_rows(order, array, std::exchange(holders.back(), {}), files);
    for (const ChipId chip : holders.back())
      blocks.push_back({array.sharding.name, array.origin(chip), array.shard});
  }
  if (blocks.empty()) return files;
  BlockWriter writer(fs::path(order.folder) / kRelayedFile, blocks);
  for (size_t i = 0; i < holders.size(); ++i) {
    const StateArray& array = order.arrays[i];
    in_portions(holders[i], array.shard, [&](const std::vector<ChipId>& chips) {
      const std::vector<Tensor> values = get_from(order.state[array.parameter], chips);
      idle_during([&] {
        for (const Tensor& value : values) writer.append(value.data.data());
      });
    });
  }
  idle_during([&] { files.push_back(writer.finish()); });
  return files;
}

void Pod::save_relayed_rows(const command::Save& order, const StateArray& array,
                            const std::vector<ChipId>& chips, std::vector<FileSum>& files) {
  const TableLayout layout(array.tables.value(), topology_.chips());
  in_portions(chips, array.shard, [&](const std::vector<ChipId>& portion) {
    const std::vector<Tensor> values = get_from(order.state[array.parameter], portion);
    idle_during([&] {
      LeadStores copies(portion);
      for (size_t i = 0; i < values.size(); ++i)
        copies.stores[i] = RowStore::from_bytes(values[i].data);
      const std::string name =
          fmt::format("rows-{}-relayed-{:04}.safetensors", array.parameter, portion[0].value);
      if (const auto sum = write_table_rows(fs::path(order.folder) / name, layout, copies.by_chip))
        files.push_back(*sum);
    });
  });
}

void Pod::restore_relayed_rows(const BlockReader& reader, const StateArray& array, Handle handle,
                               const std::vector<ChipId>& chips) {
  std::vector<Tensor> values;
  idle_during([&] {
    LeadStores copies(chips);
    read_table_rows(reader, {array.tables.value(), topology_.chips()}, copies.by_chip);
    for (const RowStore& store : copies.stores)
      values.push_back({shape_of(handle), store.to_bytes()});
  });
  put(handle, chips, std::move(values));
}

void Pod::restore(const command::Restore& order) {
  const Access access = access_to(order.place.folder);
  ask(access.direct, order);
  if (access.relayed.empty()) return;

  std::optional<BlockReader> reader;
  idle_during([&] { reader.emplace(order.place.folder, order.files); });
  for (const StateArray& array : order.place.arrays) {
    const Handle handle = order.place.state[array.parameter];
    in_portions(access.relayed, array.shard, [&](const std::vector<ChipId>& chips) {
      if (array.tables) return restore_relayed_rows(*reader, array, handle, chips);
      std::vector<Tensor> values;
      idle_during([&] {
        for (const ChipId chip : chips) {
          Tensor& value = values.emplace_back(Tensor{shape_of(handle)});
          value.data.resize(value.shape.bytes().count);
          reader->read(array.sharding.name, array.origin(chip), array.shard, value.data.data());
        }
      });
      put(handle, chips, std::move(values));
    });
  }
}

}  // namespace podemu
