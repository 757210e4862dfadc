// A row's gradient is summed in one order: by chip, by core, by sample, and by place in the bag.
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

struct KeyedTerm {
  RowKey key;
  Term term;
};

using BankTerms = std::array<std::vector<KeyedTerm>, RowStore::kBanks>;

// On one chip the bags need no stages in between.
void list_terms(const SparseOperands& in, BankTerms& banks) {
  for (std::vector<KeyedTerm>& bank : banks) bank.clear();
  const auto add = [&](RowKey key, Term term) {
    banks[RowStore::bank_of(key)].push_back({key, term});
  };
  const std::vector<TableShard>& shards = in.layout.shards();
  const float* next = in.served_gradients;
  for (const RowKey key : in.served)
    add(key, {std::exchange(next, next + shards[shard_of(key)].width), 1});
  for (int number = 0; number < std::ssize(shards); ++number) {
    const TableShard& shard = shards[number];
    if (in.gradient != nullptr) {
      for_each_term(in, shard, [&](int64_t entry, Term term) {
        add(key_of(number, in.bags.ids[entry]), term);
      });
    }
    const int64_t dense_rows = shard.is_replicated ? in.layout.spec().tables[shard.table].rows : 0;
    for (int64_t id = 0; id < dense_rows; ++id) {
      const float* row = in.dense_gradient + shard.dense_start + id * (shard.width + 1);
      if (row[shard.width] != 0) add(key_of(number, id), {row, 1});
    }
  }
}

// One bank's terms, brought together row by row.
struct TermsByRow {
  DistinctKeys rows;
  std::vector<int32_t> numbers;  // By term, as it came.
  std::vector<int32_t> starts;   // By row.
  std::vector<Term> terms;

  void sort(const std::vector<KeyedTerm>& given) {
    rows.reset(std::ssize(given));
    numbers.resize(given.size());
    starts.assign(given.size() + 2, 0);
    for (size_t i = 0; i < given.size(); ++i) ++starts[(numbers[i] = rows.add(given[i].key)) + 2];
    std::partial_sum(starts.begin(), starts.begin() + rows.size() + 2, starts.begin());
    terms.resize(given.size());
    for (size_t i = 0; i < given.size(); ++i) terms[starts[numbers[i] + 1]++] = given[i].term;
  }
};

OptimizerStep optimizer_step(const SparseOptimizer& optimizer, float rate) {
  return {optimizer.kind,
          rate,
          static_cast<float>(optimizer.first_decay),
          static_cast<float>(optimizer.second_decay),
          static_cast<float>(1 - optimizer.first_decay),
          static_cast<float>(1 - optimizer.second_decay),
          static_cast<float>(optimizer.epsilon)};
}

void apply_to_bank(const SparseOperands& in, const std::vector<KeyedTerm>& given,
                   RowStore& tables) {
  constexpr size_t kSlotsAhead = 24;
  const FlushSubnormals flush;
  thread_local TermsByRow own_sorted;
  thread_local std::vector<RowStore::Found> own_records;
  TermsByRow& sorted = own_sorted;
  std::vector<RowStore::Found>& records = own_records;
  sorted.sort(given);
  const std::span<const RowKey> keys = sorted.rows.keys();
  records.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kSlotsAhead < keys.size()) tables.prefetch(keys[i + kSlotsAhead]);
    records[i] = tables.insert(keys[i]);
  }

  const OptimizerStep step = optimizer_step(in.layout.spec().optimizer, in.rate);
  const auto width_at = [&](size_t i) { return in.layout.shards()[shard_of(keys[i])].width; };
  const auto floats_at = [&](size_t i) { return in.layout.record_floats()[shard_of(keys[i])]; };
  const size_t ahead = rows_ahead(floats_at(0));
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const size_t later = i + ahead; later < keys.size()) {
      prefetch_row(records[later].record, floats_at(later));
      if (in.gradient == nullptr)
        prefetch_row(sorted.terms[sorted.starts[later]].row, width_at(later));
    }
    float* record = records[i].record;
    if (records[i].is_new) {
      write_first_values(in.loops, in.layout, keys[i], record);
      std::fill(record + width_at(i), record + floats_at(i), 0.0F);
    }
    in.loops.optimize(step, &sorted.terms[sorted.starts[i]],
                      sorted.starts[i + 1] - sorted.starts[i], width_at(i), record);
  }
}

}  // namespace

void reduce_gradients(const SparseOperands& in, float* gradients, Workers& workers) {
  const std::vector<int64_t> shifts = in.place_shifts();
  std::fill_n(gradients, in.asked_floats, 0.0F);
  workers.parallel_for(std::ssize(shifts), [&](int64_t number) {
    const TableShard& shard = in.layout.shards()[number];
    if (!in.layout.travels(shard)) return;
    const FlushSubnormals flush;
    for_each_term(in, shard, [&](int64_t entry, Term term) {
      in.loops.add(term, shard.width, gradients + in.places[shifts[number] + entry]);
    });
  });
}

void densify_gradients(const SparseOperands& in, float* dense_gradient, Workers& workers) {
  workers.parallel_for(std::ssize(in.layout.shards()), [&](int64_t number) {
    const TableShard& shard = in.layout.shards()[number];
    if (!shard.is_replicated) return;
    const FlushSubnormals flush;
    float* rows = dense_gradient + shard.dense_start;
    const int64_t pitch = shard.width + 1;
    std::fill_n(rows, in.layout.spec().tables[shard.table].rows * pitch, 0.0F);
    for_each_term(in, shard, [&](int64_t entry, Term term) {
      float* row = rows + in.bags.ids[entry] * pitch;
      in.loops.add(term, shard.width, row);
      row[shard.width] += 1;
    });
  });
}

void apply_gradients(const SparseOperands& in, RowStore& tables, Workers& workers) {
  thread_local BankTerms own_banks;
  BankTerms& banks = own_banks;  // The tasks' threads have others.
  list_terms(in, banks);
  workers.parallel_for(RowStore::kBanks, [&](int64_t bank) {
    if (!banks[bank].empty()) apply_to_bank(in, banks[bank], tables);
  });
}

}  // namespace podemu
