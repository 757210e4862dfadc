#pragma once

#include <span>
#include <string>
#include <vector>

#include "ici/routing/turn_set.h"

namespace podemu {

// The channel-dependency graph: a packet that holds one channel may wait for the next on its path.
// Routes cannot deadlock if it has no cycle (Dally and Seitz, 1987).
class DependencyGraph {
 public:
  // `topology` must outlive this.
  DependencyGraph(const Topology& topology, const AxisOrder& order);

  const ChannelRule& rule() const { return rule_; }

  // On the rule's channels.
  void add(const TurnSet& turns);
  void add(ChipId from, std::span<const Port> path, const Channels& channels);
  // A table's own channels count only while all its own routes are in use, since they were not
  // chosen with our detours in mind.
  void add(const Routes& routes);

  struct Verdict {
    int channels = 0;                // That are in use.
    std::vector<std::string> cycle;  // Empty if there is none: 1,0,0:+y/0 is channel 0 of a link.

    bool is_deadlock_free() const { return cycle.empty(); }
  };
  Verdict check() const;

 private:
  // What packets on one channel wait for on another: by link, a bit for each port of its peer.
  struct Waits {
    int channel = 0;
    std::vector<uint8_t> ports;
  };

  void use(int channel);
  void depend(Link held, int held_channel, Port wanted, int wanted_channel);
  // The next node that `node` waits for, counting on from `place`. Negative if there is no more.
  int next_wanted(int node, uint16_t& place) const;

  const Topology& topology_;
  ChannelRule rule_;
  std::vector<uint8_t> is_used_;           // By channel.
  std::vector<std::vector<Waits>> waits_;  // By held channel.
};

// The channels that a pair's path is on.
Channels channels_of(const Routes& routes, const ChannelRule& rule, ChipId from, ChipId to);

}  // namespace podemu
