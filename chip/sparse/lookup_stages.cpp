#include <algorithm>
#include <numeric>
#include <utility>

#include "chip/host_cpu.h"
#include "chip/sparse/sparse_kernel.h"

namespace podemu {
namespace {

// A task's rows then stay in the CPU's cache.
constexpr int64_t kFloatsInTask = 1 << 16;
constexpr int64_t kMostRowsInTask = 2048;

// Points each term at the row of key_at(its number). A row that has never been updated is made
// anew, and lasts until the thread's next call.
void find_rows(const SparseOperands& in, std::span<Term> terms, auto key_at) {
  const auto width_at = [&](size_t i) { return in.layout.shards()[shard_of(key_at(i))].width; };
  size_t found = 0;
  in.tables->find_each(terms.size(), key_at, [&found, terms](size_t i, const float* row) {
    terms[i].row = row;
    found += row != nullptr ? 1 : 0;
  });
  if (found == terms.size()) return;
  int64_t missing = 0;
  for (size_t i = 0; i < terms.size(); ++i) missing += terms[i].row == nullptr ? width_at(i) : 0;
  thread_local HostBuffer fresh;
  auto* next = reinterpret_cast<float*>(fresh.at_least(Bytes{sizeof(float)} * missing));
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].row != nullptr) continue;
    write_first_values(in.loops, in.layout, key_at(i), next);
    terms[i].row = std::exchange(next, next + width_at(i));
  }
}

struct SampleRun {
  int shard;
  int64_t first;
  int64_t end;
};

std::vector<SampleRun> sample_runs(const TableLayout& layout) {
  std::vector<SampleRun> runs;
  const int64_t samples = layout.spec().samples;
  for (int number = 0; number < std::ssize(layout.shards()); ++number) {
    const TableShard& shard = layout.shards()[number];
    const int64_t rows = std::min(kMostRowsInTask, kFloatsInTask / shard.width);
    const int64_t step = ceil_div(rows, layout.spec().tables[shard.table].ids_per_sample);
    for (int64_t first = 0; first < samples; first += step)
      runs.push_back({number, first, std::min(first + step, samples)});
  }
  return runs;
}

}  // namespace

void list_requests(const SparseOperands& in, int32_t* request_list) {
  struct Request {
    RowKey key;
    int32_t chip;
    int32_t width_or_place;
  };
  struct Start {
    int32_t key = 0;
    int32_t place = 0;
  };
  const TableLayout& layout = in.layout;
  const std::vector<int64_t> shifts = in.place_shifts();
  int32_t* places = request_list + RequestList::first_place(layout);
  thread_local DistinctKeys own_distinct;
  thread_local std::vector<Request> own_requests;
  DistinctKeys& distinct = own_distinct;
  std::vector<Request>& requests = own_requests;
  requests.clear();

  const Divisor own_cores(layout.spec().cores);
  std::vector<Start> starts(layout.chips() + 1);
  int64_t entries = 0;
  for (int core = 0; core < layout.spec().cores; ++core) {
    for (int number = 0; number < std::ssize(layout.shards()); ++number) {
      const TableShard& shard = layout.shards()[number];
      if (!layout.travels(shard)) continue;
      const auto earlier = static_cast<int32_t>(requests.size());
      in.bags.deduplicate(number, core, distinct, [&](int64_t entry, int32_t request) {
        places[shifts[number] + entry] = earlier + request;
        ++entries;
      });
      const auto width = static_cast<int32_t>(shard.width);
      for (const RowKey key : distinct.keys()) {
        const auto chip = static_cast<int32_t>(shard.core_of(id_of(key)) / own_cores);
        requests.push_back({key, chip, width});
        ++starts[chip + 1].key;
        starts[chip + 1].place += width;
      }
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin(),
                   [](Start a, Start b) { return Start{a.key + b.key, a.place + b.place}; });
  places[-1] = starts.back().place;
  for (Request& request : requests) {
    Start& start = starts[request.chip];
    reinterpret_cast<RowKey*>(request_list)[start.key++] = request.key;
    start.place += std::exchange(request.width_or_place, start.place);
  }
  for (int32_t& place : std::span(places, entries)) place = requests[place].width_or_place;
}

void fetch_rows(const SparseOperands& in, float* vectors, Workers& workers) {
  const auto width_of = [&](RowKey key) { return in.layout.shards()[shard_of(key)].width; };
  struct Start {
    size_t key;
    int64_t place;
  };
  std::vector<Start> starts{{0, 0}};
  int64_t place = 0;
  for (size_t i = 1; i <= in.served.size(); ++i) {
    place += width_of(in.served[i - 1]);
    if (i == in.served.size() || i - starts.back().key == kMostRowsInTask ||
        place - starts.back().place >= kFloatsInTask)
      starts.push_back({i, place});
  }
  if (in.served.empty()) return;
  workers.parallel_for(std::ssize(starts) - 1, [&](int64_t task) {
    const FlushSubnormals flush;
    const auto keys = in.served.subspan(starts[task].key, starts[task + 1].key - starts[task].key);
    std::array<Term, kMostRowsInTask> rows;
    find_rows(in, std::span(rows).first(keys.size()), [keys](size_t i) { return keys[i]; });
    const size_t ahead = rows_ahead(width_of(keys[0]));
    float* next = vectors + starts[task].place;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (i + ahead < keys.size()) prefetch_row(rows[i + ahead].row, width_of(keys[i + ahead]));
      next = std::copy_n(rows[i].row, width_of(keys[i]), next);
    }
  });
}

void combine_bags(const SparseOperands& in, float* pooled, Workers& workers) {
  const std::vector<int64_t> shifts = in.place_shifts();
  const std::vector<SampleRun> runs = sample_runs(in.layout);
  const int64_t pitch = in.layout.pooled_width();
  workers.parallel_for(std::ssize(runs), [&](int64_t task) {
    const FlushSubnormals flush;
    const SampleRun run = runs[task];
    const TableShard& shard = in.layout.shards()[run.shard];
    const int32_t* starts = in.bags.offsets_of(shard.table);
    const int64_t first = starts[run.first];
    thread_local HostBuffer room;
    const int64_t count = starts[run.end] - first;
    const std::span terms(reinterpret_cast<Term*>(room.at_least(Bytes{sizeof(Term)} * count)),
                          count);
    in.bags.for_each_entry(shard.table, run.first, run.end,
                           [terms, first](int64_t entry, int64_t /*sample*/, float share) {
                             terms[entry - first].scale = share;
                           });
    if (in.layout.travels(shard)) {
      const int32_t* places = in.places + (shifts[run.shard] + first);
      for (int64_t i = 0; i < count; ++i) terms[i].row = in.vectors + places[i];
    } else {
      find_rows(in, terms, [number = run.shard, ids = in.bags.ids + first](size_t i) {
        return key_of(number, id_of(ids[i]));
      });
    }
    in.loops.sum(terms.data(), starts + run.first, run.end - run.first, shard.width,
                 pooled + run.first * pitch + shard.pooled_column, pitch);
  });
}

}  // namespace podemu
