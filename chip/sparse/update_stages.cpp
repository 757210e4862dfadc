// A row takes its gradient in one order: by chip, by core, by sample, and by place in the bag.
// Replicated tables have the order of their all-reduce between the chips.

#include <algorithm>
#include <numeric>
#include <utility>

#include "chip/host_cpu.h"
#include "chip/sparse/sparse_kernel.h"

namespace podemu {
namespace {

// Calls visit(entry, Term) with each entry's part in the gradient of its row.
void for_each_term(const SparseOperands& in, const TableShard& shard, auto visit) {
  const int64_t pitch = in.layout.pooled_width();
  const float* gradient = in.gradient + shard.pooled_column;
  in.bags.for_each_entry(shard.table, 0, in.layout.spec().samples,
                         [&](int64_t entry, int64_t sample, float share) {
                           visit(entry, Term{gradient + sample * pitch, share});
                         });
}

// Calls visit(key, Term) for all that Apply has got. On one chip that is the bags themselves.
void for_each_keyed_term(const SparseOperands& in, auto visit) {
  const std::vector<TableShard>& shards = in.layout.shards();
  const float* next = in.served_gradients;
  for (const RowKey key : in.served)
    visit(key, Term{std::exchange(next, next + shards[shard_of(key)].width), 1});
  const int64_t* ids = in.bags.ids;
  for (int number = 0; number < std::ssize(shards); ++number) {
    const TableShard& shard = shards[number];
    if (in.gradient != nullptr)
      for_each_term(in, shard,
                    [&](int64_t entry, Term term) { visit(key_of(number, ids[entry]), term); });
    const int64_t dense_rows = shard.is_replicated ? in.layout.spec().tables[shard.table].rows : 0;
    for (int64_t id = 0; id < dense_rows; ++id) {
      const float* row = in.dense_gradient + shard.dense_start + id * (shard.width + 1);
      if (row[shard.width] != 0) visit(key_of(number, id), Term{row, 1});
    }
  }
}

// Hands those of some banks to use(keys, terms), in portions that stay in the CPU's cache.
void for_each_portion(const SparseOperands& in, unsigned banks, auto use) {
  constexpr size_t kPortion = 2048;
  std::array<RowKey, kPortion> keys;
  std::array<Term, kPortion> terms;
  size_t count = 0;
  for_each_keyed_term(in, [&](RowKey key, Term term) {
    keys[count] = key;
    terms[count] = term;
    count += banks >> RowStore::bank_of(key) & 1;  // A branch would be mispredicted half the time.
    if (count < kPortion) return;
    use(std::span<const RowKey>(keys), terms.data());
    count = 0;
  });
  if (count > 0) use(std::span<const RowKey>(keys.data(), count), terms.data());
}

// Those that are new get their first values.
void find_records(const SparseOperands& in, RowStore& tables, std::span<const RowKey> keys,
                  Target* records) {
  const TableShard* shards = in.layout.shards().data();
  tables.find_each(
      keys.size(), [keys](size_t i) { return keys[i]; },
      [=](size_t i, float* row) { records[i] = {row, shards[shard_of(keys[i])].width}; });
  std::vector<size_t> fresh;
  for (size_t i = 0; i < keys.size(); ++i) {
    // An earlier term may have made it.
    if (records[i].row == nullptr) records[i].row = tables.find(keys[i]);
    if (records[i].row != nullptr) continue;
    records[i].row = tables.insert(keys[i]);
    fresh.push_back(i);
  }
  // Apart from inserting, which would wait for each of these writes.
  for (const size_t i : fresh) {
    const auto [row, width] = records[i];
    write_first_values(in.loops, in.layout, keys[i], row);
    std::fill(row + width, row + in.layout.record_floats()[shard_of(keys[i])], 0.0F);
  }
}

// SGD is linear, so a row can take its terms as they come.
void descend(const SparseOperands& in, unsigned banks, RowStore& tables) {
  std::vector<Target> records;
  for_each_portion(in, banks, [&](std::span<const RowKey> keys, const Term* terms) {
    records.resize(keys.size());
    find_records(in, tables, keys, records.data());
    in.loops.add(terms, records.data(), std::ssize(keys), -in.rate);
  });
}

// The others need each row's whole gradient.
class AdaptiveUpdate {
 public:
  void run(const SparseOperands& in, unsigned banks, RowStore& tables) {
    keys_.clear();
    given_.clear();
    for_each_portion(in, banks, [&](std::span<const RowKey> keys, const Term* terms) {
      keys_.insert(keys_.end(), keys.begin(), keys.end());
      given_.insert(given_.end(), terms, terms + keys.size());
    });
    if (keys_.empty()) return;
    sort_by_row();
    records_.resize(rows_.size());
    find_records(in, tables, rows_.keys(), records_.data());
    const SparseOptimizer& optimizer = in.layout.spec().optimizer;
    in.loops.optimize(
        {optimizer.kind == OptimizerKind::Adam, in.rate, static_cast<float>(optimizer.first_decay),
         static_cast<float>(optimizer.second_decay), static_cast<float>(1 - optimizer.first_decay),
         static_cast<float>(1 - optimizer.second_decay), static_cast<float>(optimizer.epsilon)},
        sorted_.data(), starts_.data(), records_.data(), rows_.size());
  }

 private:
  void sort_by_row() {
    rows_.reset(std::ssize(keys_));
    numbers_.resize(keys_.size());
    starts_.assign(keys_.size() + 2, 0);
    for (size_t i = 0; i < keys_.size(); ++i) numbers_[i] = rows_.add(keys_[i]);
    for (const int32_t number : numbers_) ++starts_[number + 2];
    std::partial_sum(starts_.begin(), starts_.begin() + rows_.size() + 2, starts_.begin());
    sorted_.resize(keys_.size());
    for (size_t i = 0; i < keys_.size(); ++i) sorted_[starts_[numbers_[i] + 1]++] = given_[i];
  }

  std::vector<RowKey> keys_;  // These three by term, as they came.
  std::vector<Term> given_;
  std::vector<int32_t> numbers_;
  DistinctKeys rows_;
  std::vector<int32_t> starts_;  // These two by row.
  std::vector<Target> records_;
  std::vector<Term> sorted_;
};

// Adds a shard's terms to the rows that target_of(entry) gives.
void add_terms(const SparseOperands& in, const TableShard& shard, auto target_of) {
  constexpr size_t kPortion = 1024;
  const FlushSubnormals flush;
  std::array<Term, kPortion> terms;
  std::array<Target, kPortion> targets;
  int64_t count = 0;
  for_each_term(in, shard, [&](int64_t entry, Term term) {
    terms[count] = term;
    targets[count] = {target_of(entry), shard.width};
    if (++count == kPortion) in.loops.add(terms.data(), targets.data(), std::exchange(count, 0), 1);
  });
  if (count > 0) in.loops.add(terms.data(), targets.data(), count, 1);
}

}  // namespace

void reduce_gradients(const SparseOperands& in, float* gradients, Workers& workers) {
  const std::vector<int64_t> shifts = in.place_shifts();
  std::fill_n(gradients, in.asked_floats, 0.0F);
  workers.parallel_for(std::ssize(shifts), [&](int64_t number) {
    const TableShard& shard = in.layout.shards()[number];
    if (!in.layout.travels(shard)) return;
    add_terms(in, shard,
              [&](int64_t entry) { return gradients + in.places[shifts[number] + entry]; });
  });
}

void densify_gradients(const SparseOperands& in, float* dense_gradient, Workers& workers) {
  workers.parallel_for(std::ssize(in.layout.shards()), [&](int64_t number) {
    const TableShard& shard = in.layout.shards()[number];
    if (!shard.is_replicated) return;
    float* rows = dense_gradient + shard.dense_start;
    const int64_t pitch = shard.width + 1;
    std::fill_n(rows, in.layout.spec().tables[shard.table].rows * pitch, 0.0F);
    add_terms(in, shard, [&](int64_t entry) {
      float* row = rows + in.bags.ids[entry] * pitch;
      row[shard.width] = 1;
      return row;
    });
  });
}

// Each task picks its own rows out of all, so there are no more of them than threads. Which task
// has a row does not change its result.
void apply_gradients(const SparseOperands& in, RowStore& tables, Workers& workers) {
  const int tasks = std::min(workers.threads(), RowStore::kBanks);
  workers.parallel_for(tasks, [&](int64_t task) {
    const FlushSubnormals flush;
    unsigned banks = 0;
    for (int64_t bank = task; bank < RowStore::kBanks; bank += tasks) banks |= 1U << bank;
    if (in.layout.spec().optimizer.kind == OptimizerKind::Sgd) return descend(in, banks, tables);
    thread_local AdaptiveUpdate update;
    update.run(in, banks, tables);
  });
}

}  // namespace podemu
