#pragma once

#include <map>
#include <optional>

#include "chip/sparse/row_store.h"
#include "ici/topology.h"
#include "runtime/checkpoint/shard_file.h"

// A checkpoint holds the rows of embedding tables that have been updated, with their ids. So it
// opens under any sharding, on any slice.

namespace podemu {

using StoresByChip = std::map<ChipId, RowStore*>;

// By the names that a manifest has for them: [rows, values and the optimizer's slots, columns].
std::map<std::string, Shape> table_shapes(const EmbeddingSpec& spec);

// Nothing if these chips have no rows to save. Throws std::system_error.
std::optional<FileSum> write_table_rows(const std::filesystem::path& file,
                                        const TableLayout& layout, const StoresByChip& stores);
// Gives these chips the rows that are theirs, in place of what they held. Throws JobFailure if the
// blocks are malformed.
void read_table_rows(const BlockReader& reader, const TableLayout& layout,
                     const StoresByChip& stores);

}  // namespace podemu
