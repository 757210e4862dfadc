#include "ici/timing/link_queues.h"

#include <algorithm>

namespace podemu {

LinkClaim::LinkClaim(const LinkModel::Price& price, const LinkHealth& health,
                     const LinkSpeed& speed, CollectiveKind kind)
    : launch(is_explicit(kind) ? Picoseconds{} : speed.collective_launch),
      longest(is_explicit(kind) ? price.draining : launch + price.time()) {
  std::vector<double> seconds;
  for (int link = 0; link < std::ssize(price.bytes.counts); ++link) {
    if (price.bytes.counts[link] == 0) continue;
    holds.push_back({{}, link});
    seconds.push_back(static_cast<double>(price.bytes.counts[link]) /
                      static_cast<double>(health.rate(Link::at(link), speed).count));
  }
  if (holds.empty()) return;
  constexpr int kShareBits = 32;
  const double most = std::ranges::max(seconds);
  for (size_t i = 0; i < holds.size(); ++i) {
    const auto share = static_cast<int64_t>(seconds[i] / most * (int64_t{1} << kShareBits));
    holds[i].time = {longest.count * share >> kShareBits};
  }
}

Picoseconds LinkQueues::start(const LinkClaim& claim, Picoseconds ready) const {
  Picoseconds end = ready + claim.longest;
  for (const LinkClaim::Hold& hold : claim.holds) end = std::max(end, free_[hold.link] + hold.time);
  return end - claim.longest + claim.launch;
}

void LinkQueues::book(const LinkClaim& claim, Picoseconds ready) {
  for (const LinkClaim::Hold& hold : claim.holds)
    free_[hold.link] = std::max(free_[hold.link], ready) + hold.time;
}

void LinkQueues::book_as_started(const LinkClaim& claim, Picoseconds start) {
  for (const LinkClaim::Hold& hold : claim.holds)
    free_[hold.link] = std::max(free_[hold.link], start - claim.launch + hold.time);
}

}  // namespace podemu
