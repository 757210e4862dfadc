#include "runtime/launch/shares.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace podemu {

int default_processes(int chips, const std::vector<int>& slots) {
  if (std::ranges::max(share_out(chips, slots)) <= kMostProcessesOnAHost) return chips;
  const int unit = std::reduce(slots.begin(), slots.end(), 0, std::gcd<int, int>);
  const int64_t all = std::reduce(slots.begin(), slots.end(), int64_t{0});
  return static_cast<int>(
      std::min(all / unit, all * kMostProcessesOnAHost / std::ranges::max(slots)));
}

std::vector<int> share_out(int processes, const std::vector<int>& slots, int turn) {
  const int64_t all = std::reduce(slots.begin(), slots.end(), int64_t{0});
  const auto claim = [&](size_t host) { return int64_t{processes} * slots[host]; };
  std::vector<int> shares;
  std::vector<size_t> order;
  for (size_t host = 0; host < slots.size(); ++host) {
    shares.push_back(static_cast<int>(claim(host) / all));
    order.push_back((host + turn) % slots.size());
  }
  std::ranges::stable_sort(order, std::greater{}, [&](size_t host) { return claim(host) % all; });
  order.resize(processes - std::reduce(shares.begin(), shares.end()));
  for (const size_t host : order) ++shares[host];
  return shares;
}

}  // namespace podemu
