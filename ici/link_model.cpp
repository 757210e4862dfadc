#include "ici/link_model.h"

#include <algorithm>
#include <numeric>

namespace podemu {
namespace {

// Calls visit(transfer, size) for every transfer of a round.
void for_each_transfer(const Schedule& schedule, const Topology& topology, int round, auto visit) {
  const int64_t element = width(schedule.collective().type);
  std::vector<Transfer> transfers;
  for (int chip = 0; chip < topology.chips(); ++chip) {
    schedule.incoming({chip}, round, transfers);
    for (const Transfer& transfer : transfers) visit(transfer, Bytes{transfer.elements * element});
  }
}

Picoseconds draining(const LinkBytes& bytes, const LinkSpeed& speed) {
  return Bytes{static_cast<int64_t>(bytes.most())} / speed.payload;
}

}  // namespace

void LinkBytes::add(const LinkBytes& other, int64_t times) {
  for (size_t link = 0; link < counts.size(); ++link) counts[link] += other.counts[link] * times;
}

Link LinkBytes::busiest() const {
  return Link::at(static_cast<int>(std::ranges::max_element(counts) - counts.begin()));
}

Int128 LinkBytes::total() const { return std::accumulate(counts.begin(), counts.end(), Int128{0}); }

Picoseconds LinkModel::latency(size_t hops) const {
  if (hops == 0) return {};
  return speed_.first_hop + speed_.further_hop * static_cast<int64_t>(hops - 1);
}

LinkModel::Price LinkModel::price_rounds(const Routes& routes, int first_round, int end_round,
                                         std::vector<Picoseconds>* round_ends) const {
  Price price{{}, LinkBytes(routes.topology()), end_round};
  Route route;
  for (const Phase& phase : schedule_.phases()) {
    LinkBytes bytes(routes.topology());
    Picoseconds waiting;
    for (int round = std::max(first_round, phase.first_round);
         round < std::min(end_round, phase.end_round); ++round) {
      size_t hops = 0;
      for_each_transfer(schedule_, routes.topology(), round,
                        [&](const Transfer& transfer, Bytes size) {
                          routes.find(transfer.from, transfer.to, route);
                          bytes.add(route, size);
                          hops = std::max(hops, route.size());
                        });
      waiting = phase.chained ? waiting + latency(hops) : std::max(waiting, latency(hops));
      if (round_ends != nullptr)
        round_ends->push_back(price.time + waiting + draining(bytes, speed_));
    }
    price.time += waiting + draining(bytes, speed_);
    price.bytes.add(bytes);
  }
  for (int link = 0; link < routes.topology().link_slots(); ++link) {
    if (price.bytes.counts[link] != 0) price.axes |= 1U << Link::at(link).axis;
  }
  return price;
}

LinkModel::Price LinkModel::price(const Routes& routes, int first_round) const {
  return price_rounds(routes, first_round, schedule_.rounds(), nullptr);
}

LinkModel::Price LinkModel::price_within(const Routes& routes, int first_round,
                                         Picoseconds limit) const {
  std::vector<Picoseconds> round_ends;
  price_rounds(routes, first_round, schedule_.rounds(), &round_ends);
  const auto over = std::ranges::upper_bound(round_ends, limit) - round_ends.begin();
  return price_rounds(routes, first_round, first_round + static_cast<int>(over), nullptr);
}

LinkModel::DisturbedRound LinkModel::price_round(int round, FabricStates states) const {
  const Topology& topology = states[0]->topology();
  DisturbedRound price{.sent = std::vector<Bytes>(states.size()), .bytes = LinkBytes(topology)};
  std::vector<LinkBytes> offered(states.size(), LinkBytes(topology));
  std::vector<size_t> hops(states.size());
  Route route;
  Route whole_route;
  for_each_transfer(schedule_, topology, round, [&](const Transfer& transfer, Bytes size) {
    for_each_attempt(states, transfer.from, transfer.to, route, [&](const Attempt& attempt) {
      price.bytes.add(attempt.links, size);
      price.sent[attempt.state] += size;
      // Nobody knows yet which attempts will be lost, so each is timed on its whole route.
      states[attempt.state]->find(transfer.from, transfer.to, whole_route);
      offered[attempt.state].add(whole_route, size);
      hops[attempt.state] = std::max(hops[attempt.state], whole_route.size());
    });
  });
  for (size_t state = 0; state < states.size(); ++state) {
    price.times.push_back(latency(hops[state]) + draining(offered[state], speed_));
  }
  return price;
}

}  // namespace podemu
