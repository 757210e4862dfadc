#include "runtime/checkpoint/table_rows.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"

namespace podemu {
namespace {

constexpr const char* kIds = ": ids";
constexpr const char* kRows = ": rows";

std::string array_name(const EmbeddingSpec& spec, const TableSpec& table) {
  return spec.name + "/" + table.name;
}

using Records = std::vector<std::pair<int64_t, const float*>>;  // With their ids.

// By shard. Of the replicas only chip 0 saves its rows.
std::vector<Records> records_to_save(const TableLayout& layout, ChipId chip,
                                     const RowStore& store) {
  std::vector<Records> by_shard(layout.shards().size());
  store.for_each([&](RowKey key, std::span<const float> record) {
    if (chip.value == 0 || !layout.shards()[shard_of(key)].is_replicated)
      by_shard[shard_of(key)].emplace_back(id_of(key), record.data());
  });
  for (Records& records : by_shard) std::ranges::sort(records);
  return by_shard;
}

// Some rows of a table, and some of their columns.
struct SavedRows {
  const Block& ids;
  const Block& rows;

  int64_t count() const { return ids.shape.dims[0]; }
  int64_t first_column() const { return rows.origin[2]; }
  int64_t width() const { return rows.shape.dims[2]; }

  bool fits(const TableSpec& table, int64_t arrays) const {
    return ids.shape.rank() == 2 && rows.shape.rank() == 3 &&
           ids.shape == Shape{DType::S64, {count(), 1}} &&
           rows.shape == Shape{DType::F32, {count(), arrays, width()}} && first_column() >= 0 &&
           first_column() + width() <= table.width;
  }

  // A file's blocks need not be aligned.
  int64_t id(int64_t row) const {
    int64_t id = 0;
    std::memcpy(&id, ids.data + row * sizeof id, sizeof id);
    return id;
  }

  void copy(int64_t row, const TableShard& shard, float* record) const {
    const int64_t arrays = rows.shape.dims[1];
    const int64_t first = std::max(first_column(), shard.first_column);
    const int64_t end = std::min(first_column() + width(), shard.first_column + shard.width);
    for (int64_t array = 0; array < arrays; ++array) {
      const int64_t source = (row * arrays + array) * width() + first - first_column();
      std::memcpy(record + array * shard.width + first - shard.first_column,
                  rows.data + source * sizeof(float), (end - first) * sizeof(float));
    }
  }
};

// `stores` are by chip, and null for those of other processes.
void read_shard(const SavedRows& saved, const TableLayout& layout, int number,
                const std::vector<RowStore*>& stores) {
  const TableShard& shard = layout.shards()[number];
  const TableSpec& table = layout.spec().tables[shard.table];
  if (saved.first_column() >= shard.first_column + shard.width ||
      saved.first_column() + saved.width() <= shard.first_column)
    return;
  for (int64_t row = 0; row < saved.count(); ++row) {
    const int64_t id = saved.id(row);
    if (id < 0 || id >= table.rows)
      throw JobFailure("it has a row {} of '{}', which has {}", id, table.name, table.rows);
    const std::span<RowStore* const> owners =
        shard.is_replicated ? std::span(stores)
                            : std::span(stores).subspan(shard.core_of(id) / layout.spec().cores, 1);
    for (RowStore* store : owners) {
      if (store == nullptr) continue;
      float* record = store->find(key_of(number, id));
      saved.copy(row, shard, record != nullptr ? record : store->insert(key_of(number, id)));
    }
  }
}

}  // namespace

std::map<std::string, Shape> table_shapes(const EmbeddingSpec& spec) {
  std::map<std::string, Shape> shapes;
  for (const TableSpec& table : spec.tables)
    shapes[array_name(spec, table)] = {DType::F32,
                                       {table.rows, 1 + spec.optimizer.slots(), table.width}};
  return shapes;
}

std::optional<FileSum> write_table_rows(const std::filesystem::path& file,
                                        const TableLayout& layout, const StoresByChip& stores) {
  const EmbeddingSpec& spec = layout.spec();
  std::vector<Block> blocks;
  std::vector<Records> contents;  // For each two blocks.
  for (const auto& [chip, store] : stores) {
    std::vector<Records> by_shard = records_to_save(layout, chip, *store);
    for (size_t number = 0; number < by_shard.size(); ++number) {
      const int64_t count = std::ssize(by_shard[number]);
      if (count == 0) continue;
      const TableShard& shard = layout.shards()[number];
      const std::string name = array_name(spec, spec.tables[shard.table]);
      blocks.push_back({name + kIds, {chip.value, shard.first_column}, {DType::S64, {count, 1}}});
      blocks.push_back({name + kRows,
                        {chip.value, 0, shard.first_column},
                        {DType::F32, {count, 1 + spec.optimizer.slots(), shard.width}}});
      contents.push_back(std::move(by_shard[number]));
    }
  }
  if (blocks.empty()) return std::nullopt;

  BlockWriter writer(file, blocks);
  std::vector<int64_t> ids;
  std::vector<float> rows;
  for (size_t i = 0; i < contents.size(); ++i) {
    const int64_t floats = blocks[2 * i + 1].shape.elements() / std::ssize(contents[i]);
    ids.clear();
    rows.clear();
    for (const auto& [id, record] : contents[i]) {
      ids.push_back(id);
      rows.insert(rows.end(), record, record + floats);
    }
    writer.append(reinterpret_cast<const std::byte*>(ids.data()));
    writer.append(reinterpret_cast<const std::byte*>(rows.data()));
  }
  return writer.finish();
}

void read_table_rows(const BlockReader& reader, const TableLayout& layout,
                     const StoresByChip& stores) {
  std::vector<RowStore*> by_chip(layout.chips());
  for (const auto& [chip, store] : stores) {
    *store = RowStore(layout);
    by_chip[chip.value] = store;
  }
  const EmbeddingSpec& spec = layout.spec();
  for (int number = 0; number < std::ssize(layout.shards()); ++number) {
    const TableSpec& table = spec.tables[layout.shards()[number].table];
    const std::string name = array_name(spec, table);
    std::map<Dims, const Block*> ids;
    for (const Block& block : reader.blocks_of(name + kIds)) ids[block.origin] = &block;
    for (const Block& rows : reader.blocks_of(name + kRows)) {
      const auto own = rows.shape.rank() == 3 ? ids.find(pick(rows.origin, {0, 2})) : ids.end();
      if (own == ids.end() ||
          !SavedRows{*own->second, rows}.fits(table, 1 + spec.optimizer.slots()))
        throw JobFailure("its rows of '{}' do not fit the table or their ids", name);
      read_shard({*own->second, rows}, layout, number, by_chip);
    }
  }
}

}  // namespace podemu
