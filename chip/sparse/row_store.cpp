#include "chip/sparse/row_store.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "base/errors.h"
#include "base/host.h"

namespace podemu {
namespace {

// The kernel would grant the memory, and later kill a process without a word.
HostBuffer checked_buffer(Bytes size) {
  constexpr Bytes kBetweenChecks = kMiB * 8;
  constexpr Bytes kReserve = kMiB * 256;
  static std::atomic<int64_t> taken = 0;
  const int64_t before = taken.fetch_add(size.count);
  if (before / kBetweenChecks.count != (before + size.count) / kBetweenChecks.count &&
      free_host_memory() < size + kReserve) {
    throw JobFailure(
        "{} has no memory left for the table rows that the job updates; use fewer steps, smaller "
        "tables or more hosts, or `podemu predict` for the times alone",
        host_name());
  }
  return HostBuffer(size);
}

void append(std::vector<std::byte>& bytes, std::span<const std::byte> more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
}

void take(std::span<const std::byte>& bytes, std::span<std::byte> into) {
  if (bytes.size() < into.size())
    throw BadInput("these are not the bytes of a chip's tables; put only what a get gave");
  std::copy_n(bytes.data(), into.size(), into.data());
  bytes = bytes.subspan(into.size());
}

uint64_t take_word(std::span<const std::byte>& bytes) {
  uint64_t word = 0;
  take(bytes, std::as_writable_bytes(std::span(&word, 1)));
  return word;
}

}  // namespace

void RowStore::Bank::rehash(size_t count) {
  const std::span<const Slot> old = slots();
  const HostBuffer kept = std::exchange(index_, checked_buffer(Bytes{sizeof(Slot)} * count));
  std::ranges::fill(slots(), Slot{});
  shift_ = std::countl_zero(count) + 1;
  for (const Slot& slot : old) {
    if (slot.key != 0) *slot_of(slot.key) = slot;
  }
}

float* RowStore::Bank::add(RowKey key, int64_t floats) {
  if (2 * ++used_ > slots().size()) rehash(2 * slots().size());
  if (std::ssize(unused_) < floats) {
    // Chunks start small, since one process may hold thousands of chips.
    const Bytes last = chunks_.empty() ? Bytes{} : chunks_.back().size();
    const Bytes size = std::max(std::min(last * 2, kMiB * 2), Bytes{sizeof(float)} * floats * 4);
    const HostBuffer& chunk = chunks_.emplace_back(checked_buffer(size));
    unused_ = {reinterpret_cast<float*>(chunk.data()), size.count / sizeof(float)};
  }
  float* record = std::exchange(unused_, unused_.subspan(floats)).data();
  *slot_of(key) = {key, record};
  return record;
}

std::vector<RowStore::Form> RowStore::forms_of(const TableLayout& layout) {
  constexpr Bytes kMostSpreadOut = kGiB * 2;  // On the whole slice, which may be on one host.
  const Bytes most = kMostSpreadOut / layout.chips() / std::ssize(layout.shards());
  const Divisor own_cores(layout.spec().cores);
  std::vector<Form> forms;
  Form last;
  for (const TableShard& shard : layout.shards()) {
    const int64_t floats = layout.record_floats()[forms.size()];
    const int64_t rows = layout.spec().tables[shard.table].rows;
    const int64_t places = ceil_div(rows, shard.cores.value()) * own_cores.value();
    const bool is_small = Bytes{sizeof(float)} * floats * places <= most;
    last = {floats,      is_small, is_small ? places : 0, last.end_float(), last.end_mark(),
            shard.cores, own_cores};
    forms.push_back(last);
  }
  return forms;
}

Bytes RowStore::fixed_size(const TableLayout& layout) {
  return Bytes{sizeof(float)} * forms_of(layout).back().end_float();
}

RowStore::RowStore(std::vector<Form> forms)
    : forms_(std::move(forms)),
      spread_(Bytes{sizeof(float)} * (forms_.empty() ? 0 : forms_.back().end_float())),
      marks_(forms_.empty() ? 0 : forms_.back().end_mark()) {}

float* RowStore::insert(RowKey key) {
  Bank& bank = banks_[bank_of(key)];
  const Form& form = forms_[shard_of(key)];
  bank.keys.push_back(key);
  if (!form.is_spread_out) return bank.add(key, form.record_floats);
  const int64_t place = form.place_of(id_of(key));
  marks_[form.first_mark + place / 64].fetch_or(uint64_t{1} << place % 64,
                                                std::memory_order_relaxed);
  return spread_records(form) + place * form.record_floats;
}

void RowStore::for_each(const std::function<void(RowKey, std::span<const float>)>& visit) const {
  for (const Bank& bank : banks_) {
    const std::vector<RowKey>& keys = bank.keys;
    find_each(
        keys.size(), [&](size_t i) { return keys[i]; },
        [&](size_t i, const float* record) {
          visit(keys[i], {record, static_cast<size_t>(forms_[shard_of(keys[i])].record_floats)});
        });
  }
}

uint64_t RowStore::hash() const {
  uint64_t sum = 0;
  for_each([&](RowKey key, std::span<const float> record) {
    sum += XXH3_64bits_withSeed(record.data(), record.size_bytes(), key);
  });
  return sum;
}

std::vector<std::byte> RowStore::to_bytes() const {
  std::vector<std::byte> bytes;
  const uint64_t shards = forms_.size();
  append(bytes, std::as_bytes(std::span(&shards, 1)));
  append(bytes, std::as_bytes(std::span(forms_)));
  for_each([&](RowKey key, std::span<const float> record) {
    append(bytes, std::as_bytes(std::span(&key, 1)));
    append(bytes, std::as_bytes(record));
  });
  return bytes;
}

RowStore RowStore::from_bytes(std::span<const std::byte> bytes) {
  std::vector<Form> forms(take_word(bytes));
  take(bytes, std::as_writable_bytes(std::span(forms)));
  RowStore store(std::move(forms));
  while (!bytes.empty()) {
    const RowKey key = take_word(bytes);
    const auto floats = static_cast<size_t>(store.forms_.at(shard_of(key)).record_floats);
    take(bytes, std::as_writable_bytes(std::span(store.insert(key), floats)));
  }
  return store;
}

}  // namespace podemu
