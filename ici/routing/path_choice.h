#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace podemu {

// Picks one path for each pair, so that the busiest link carries as few pairs as it can.
//
// That is an integer program. Local search gives it a first solution, which is often provably the
// best. Otherwise CBC takes over: for all pairs of a small problem, and in a larger one for some of
// those on the busiest links.
class PathChoice {
 public:
  // `loads` are those of the pairs that have no choice, and are added to. They must outlive this.
  explicit PathChoice(std::vector<int64_t>& loads) : loads_(loads) {}

  // A pair's options follow it. The search starts from its first.
  void add_pair() { pairs_.push_back({static_cast<int>(option_starts_.size()) - 1}); }
  void add_option(std::span<const uint16_t> links);

  // Stops early if it reaches `least_load`.
  void solve(int64_t least_load);
  int chosen(size_t pair) const { return pairs_[pair].chosen; }

 private:
  struct Pair {
    int first_option = 0;
    int options = 0;
    int chosen = 0;
  };

  std::span<const uint16_t> links(const Pair& pair, int option) const;
  int64_t busiest() const;
  void carry(const Pair& pair, int64_t change);
  void sweep(int squarings);
  std::vector<Pair*> pairs_to_reopen(size_t first);
  bool solve_exactly(int64_t least_load, size_t first_pair);

  std::vector<int64_t>& loads_;
  std::vector<Pair> pairs_;
  std::vector<size_t> option_starts_{0};
  std::vector<uint16_t> links_;
};

}  // namespace podemu
