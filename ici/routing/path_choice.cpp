#include "ici/routing/path_choice.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ici/routing/linear_program.h"

namespace podemu {
namespace {

constexpr int kSweeps = 24;
constexpr int kIntegerPrograms = 3;
constexpr size_t kMostReopenedPairs = 300;
constexpr int kMostNodes = 2;
constexpr int kMostPivots = 2'000;

}  // namespace

void PathChoice::add_option(std::span<const uint16_t> links) {
  links_.insert(links_.end(), links.begin(), links.end());
  option_starts_.push_back(links_.size());
  if (++pairs_.back().options == 1) carry(pairs_.back(), 1);
}

std::span<const uint16_t> PathChoice::links(const Pair& pair, int option) const {
  const size_t* start = &option_starts_[pair.first_option + option];
  return {links_.data() + start[0], links_.data() + start[1]};
}

int64_t PathChoice::busiest() const { return std::ranges::max(loads_); }

void PathChoice::carry(const Pair& pair, int64_t change) {
  for (const uint16_t link : links(pair, pair.chosen)) loads_[link] += change;
}

// Moves each pair to its cheapest path, where a link costs a high power of its load. Products alone
// make that power, so that every host gets the same bits.
void PathChoice::sweep(int squarings) {
  const double scale = 1 / static_cast<double>(busiest());
  std::vector<double> prices(loads_.size());   // Of one more pair.
  std::vector<double> refunds(loads_.size());  // For one fewer.
  const auto power = [&](int64_t load) {
    double value = std::clamp(static_cast<double>(load) * scale, 0.6, 1.6);
    for (int i = 0; i < squarings; ++i) value *= value;
    return value;
  };
  const auto reprice = [&](size_t link) {
    prices[link] = power(loads_[link] + 1);
    refunds[link] = power(loads_[link]);
  };
  for (size_t link = 0; link < loads_.size(); ++link) reprice(link);

  std::vector<double> held;
  for (Pair& pair : pairs_) {
    const std::span<const uint16_t> current = links(pair, pair.chosen);
    held.clear();
    for (const uint16_t link : current) held.push_back(prices[link]);
    for (const uint16_t link : current) prices[link] = refunds[link];
    const auto cost = [&](int option) {
      const std::span<const uint16_t> path = links(pair, option);
      return std::accumulate(path.begin(), path.end(), 0.0,
                             [&](double sum, uint16_t link) { return sum + prices[link]; });
    };
    int best = pair.chosen;
    double least = cost(best) * (1 - 1e-9);
    for (int option = 0; option < pair.options; ++option) {
      const double price = option == pair.chosen ? least : cost(option);
      if (price < least) best = option;
      least = std::min(least, price);
    }
    for (size_t hop = 0; hop < current.size(); ++hop) prices[current[hop]] = held[hop];
    if (best == pair.chosen) continue;
    carry(pair, -1);
    pair.chosen = best;
    carry(pair, 1);
    for (const uint16_t link : current) reprice(link);
    for (const uint16_t link : links(pair, best)) reprice(link);
  }
}

// Those on the busiest links come first. A fixed stride spreads the rest over the slice.
std::vector<PathChoice::Pair*> PathChoice::pairs_to_reopen(size_t first) {
  constexpr size_t kStride = 1'000'003;  // A prime above any count of pairs.
  const int64_t most = busiest();
  std::vector<Pair*> reopened;
  for (const bool on_busiest : {true, false}) {
    const size_t limit = on_busiest ? kMostReopenedPairs / 2 : kMostReopenedPairs;
    for (size_t i = 0; i < pairs_.size() && reopened.size() < limit; ++i) {
      Pair& pair = pairs_[(first + i * kStride) % pairs_.size()];
      const bool is_wanted =
          on_busiest ? std::ranges::any_of(links(pair, pair.chosen),
                                           [&](uint16_t link) { return loads_[link] == most; })
                     : std::ranges::find(reopened, &pair) == reopened.end();
      if (is_wanted) reopened.push_back(&pair);
    }
  }
  return reopened;
}

// Says whether it lowered the busiest link's load.
bool PathChoice::solve_exactly(int64_t least_load, size_t first_pair) {
  const int64_t before = busiest();
  const std::vector<Pair*> reopened = pairs_to_reopen(first_pair);
  for (const Pair* pair : reopened) carry(*pair, -1);

  LinearProgram program;
  const int worst = program.add_column(1, static_cast<double>(before - 1));
  std::map<uint16_t, int> rows;
  for (const Pair* pair : reopened) {
    const int one_path = program.add_row(1, 1);
    for (int option = 0; option < pair->options; ++option) {
      std::map<int, double> uses{{one_path, 1}};
      for (const uint16_t link : links(*pair, option)) {
        const auto [row, is_new] = rows.try_emplace(link);
        if (is_new) {
          row->second = program.add_row(-LinearProgram::kUnbounded,
                                        static_cast<double>(-loads_[link]), {{{worst, -1}}});
        }
        ++uses[row->second];
      }
      std::vector<LinearProgram::Entry> entries;
      entries.reserve(uses.size());
      for (const auto& use : uses) entries.push_back({use.first, use.second});
      program.add_column(0, 1, entries);
    }
  }
  std::optional<std::vector<double>> values;
  if (busiest() < before) {
    program.set_least(worst, static_cast<double>(std::max(least_load, busiest())));
    values = program.solve_whole(static_cast<double>(before) - 0.5, kMostNodes, kMostPivots);
  }
  size_t column = worst + 1;
  for (Pair* pair : reopened) {
    for (int option = 0; values && option < pair->options; ++option) {
      if ((*values)[column++] > 0.5) pair->chosen = option;
    }
    carry(*pair, 1);
  }
  return busiest() < before;
}

void PathChoice::solve(int64_t least_load) {
  if (pairs_.empty()) return;
  // The power grows until one pair more or less on the busiest link matters.
  int most_squarings = 3;
  while (most_squarings < 10 && (int64_t{1} << most_squarings) < busiest()) ++most_squarings;
  for (int turn = 0; turn < kSweeps && busiest() > least_load; ++turn)
    sweep(std::min(3 + turn, most_squarings));
  // So short a search can miss by the luck of its rounding, which differs between CPUs. If it had
  // all the pairs, it tries again with them in another order.
  size_t misses = 0;
  for (int turn = 0; turn < kIntegerPrograms && busiest() > least_load; ++turn) {
    if (solve_exactly(least_load, misses * pairs_.size() / kIntegerPrograms)) continue;
    if (pairs_.size() > kMostReopenedPairs) break;
    ++misses;
  }
}

}  // namespace podemu
