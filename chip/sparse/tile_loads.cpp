#include "chip/sparse/tile_loads.h"

#include <algorithm>
#include <numbers>

namespace podemu {
namespace {

// Standard normal, by Box and Muller, and a function of its argument alone.
double noise(uint64_t number) {
  const uint64_t bits = scattered(scattered(number + 1));
  const double radius = std::sqrt(-2 * std::log((static_cast<double>(bits >> 32) + 1) / 0x1p32));
  return radius * std::cos(static_cast<double>(bits % (1ULL << 32)) * std::numbers::pi / 0x1p31);
}

// What a load is at `deviations` above its mean. The second term is Cornish and Fisher's, for the
// long tail of a small count.
double count_at(const RowLoad& load, double deviations) {
  const double lean = (deviations * deviations - 1) / 6 * std::min(1.0, load.variance / load.rows);
  return load.rows + std::sqrt(load.variance) * deviations + lean;
}

// The mean of the largest. Where loads vary it is taken over fixed draws, of which many loads need
// few.
RowLoad busiest(std::span<const RowLoad> loads) {
  constexpr int64_t kSamples = 4096;
  const bool varies = std::ranges::any_of(loads, [](const RowLoad& it) { return it.variance > 0; });
  const int64_t draws = varies ? ceil_div(kSamples, std::ssize(loads)) : 1;
  RowLoad mean;
  uint64_t drawn = 0;
  for (int64_t draw = 0; draw < draws; ++draw) {
    RowLoad most;
    for (const RowLoad& load : loads) {
      if (load.rows == 0) continue;
      const double rows = load.variance > 0 ? count_at(load, noise(drawn++)) : load.rows;
      most.rows = std::max(most.rows, rows);
      most.words = std::max(most.words, load.words * (rows / load.rows));
    }
    mean += {most.rows / static_cast<double>(draws), most.words / static_cast<double>(draws)};
  }
  return mean;
}

std::vector<RowLoad> merged(std::span<const RowLoad> loads, size_t count) {
  std::vector<RowLoad> sums(count);
  const size_t each = loads.size() / count;
  for (size_t i = 0; i < loads.size(); ++i) sums[i / each] += loads[i];
  return sums;
}

RowTally tally(std::span<const RowLoad> loads) {
  const RowLoad most = busiest(loads);
  return {std::llround(most.rows), std::llround(most.words)};
}

RowPeaks peaks_of(const TableLayout& layout, std::span<const RowLoad> loads) {
  const std::vector<RowLoad> cores = merged(loads, layout.cores());
  const std::vector<RowLoad> chips = merged(cores, layout.chips());
  return {tally(loads), tally(cores), tally(chips), merged(chips, 1)[0].rows};
}

}  // namespace

void add_each(std::vector<RowLoad>& sums, const std::vector<RowLoad>& more) {
  for (size_t first = 0; first < sums.size(); first += more.size()) {
    for (size_t i = 0; i < more.size(); ++i) sums[first + i] += more[i];
  }
}

SliceLoads::SliceLoads(const TileMap& map)
    : looked_up(map.all()),
      served(map.all()),
      updated(map.all()),
      asked(map.layout.cores()),
      unmerged(map.layout.cores()),
      updated_everywhere(map.in_chip.value()),
      between_hosts(size_t{2} * map.hosts()) {}

SliceLoads& SliceLoads::operator+=(const SliceLoads& other) {
  for (const auto field :
       {&SliceLoads::looked_up, &SliceLoads::served, &SliceLoads::updated, &SliceLoads::asked,
        &SliceLoads::unmerged, &SliceLoads::updated_everywhere, &SliceLoads::between_hosts})
    add_each(this->*field, other.*field);
  return *this;
}

IdCounts summarise(const TableLayout& layout, SliceLoads loads) {
  add_each(loads.updated, loads.updated_everywhere);
  IdCounts counts{peaks_of(layout, loads.looked_up), peaks_of(layout, loads.asked),
                  peaks_of(layout, loads.served),    peaks_of(layout, loads.updated),
                  tally(loads.unmerged).rows,        tally(loads.between_hosts)};
  for (const RowLoad& core : merged(loads.served, layout.cores()))
    counts.served_by_core.push_back(core.rows);
  return counts;
}

int passes_for(int64_t most_between_cores, const Hardware& hardware) {
  const int64_t ids = std::max<int64_t>(1, most_between_cores);
  return static_cast<int>(ceil_div(ids, hardware.sparse.id_limit));
}

}  // namespace podemu
