#include "ici/timing/link_queues.h"

#include <algorithm>

namespace podemu {

LinkClaim::LinkClaim(const LinkModel::Price& price, const LinkHealth& health,
                     const LinkSpeed& speed, CollectiveKind kind)
    : launch(is_explicit(kind) ? Picoseconds{} : speed.collective_launch),
      longest(is_explicit(kind) ? price.draining : launch + price.time()) {
  const std::vector<Int128>& bytes = price.bytes.counts;
  const auto seconds = [&](int link) {
    return static_cast<double>(bytes[link]) /
           static_cast<double>(health.rate(Link::at(link), speed).count);
  };
  double most = seconds(price.bytes.busiest().index());
  for (const auto& impaired : health.impaired)
    most = std::max(most, seconds(impaired.first.index()));
  holds.reserve(bytes.size() - std::ranges::count(bytes, 0));
  for (int link = 0; link < std::ssize(bytes); ++link) {
    if (bytes[link] != 0)
      holds.push_back({link, static_cast<uint32_t>(seconds(link) / most * (1U << kShareBits))});
  }
}

Picoseconds LinkQueues::start(const LinkClaim& claim, Picoseconds ready) const {
  Picoseconds end = ready + claim.longest;
  for (const LinkClaim::Hold& hold : claim.holds)
    end = std::max(end, free_[hold.link] + claim.time(hold));
  return end - claim.longest + claim.launch;
}

void LinkQueues::book(const LinkClaim& claim, Picoseconds ready) {
  for (const LinkClaim::Hold& hold : claim.holds)
    free_[hold.link] = std::max(free_[hold.link], ready) + claim.time(hold);
}

void LinkQueues::book_as_started(const LinkClaim& claim, Picoseconds start) {
  for (const LinkClaim::Hold& hold : claim.holds)
    free_[hold.link] = std::max(free_[hold.link], start - claim.launch + claim.time(hold));
}

}  // namespace podemu
