#include "ici/routing/channel_rule.h"

#include <algorithm>

namespace podemu {

ChannelRule::ChannelRule(const Topology& topology, const AxisOrder& order)
    : topology_(topology), since_dateline_(topology.link_slots(), topology.chips()) {
  for (int place = 0; place < kAxes; ++place) rank_[order[place]] = place;
  longest_leg_.fill(topology.chips());
  for (int index = 0; index < topology.link_slots(); ++index) {
    Link link = Link::at(index);
    if (!topology.has(link) || topology.is_straight(link)) continue;
    int hops = 0;
    do {
      since_dateline_[link.index()] = std::min(since_dateline_[link.index()], hops++);
      link.chip = topology.peer(link);
    } while (topology.is_straight(link));
    int& longest = longest_leg_[link.port()];
    if (topology.has(link)) longest = std::min(longest, hops + 1);
  }
}

void ChannelRule::place(std::span<const Port> path, std::vector<Place>& places) const {
  places.resize(path.size());
  for (size_t hop = 0; hop < path.size(); ++hop) {
    const bool goes_on = hop > 0 && path[hop] == path[hop - 1] &&
                         places[hop - 1].in_leg + 1 < longest_leg_[path[hop]];
    places[hop] = {0, goes_on ? places[hop - 1].in_leg + 1 : 0};
  }
  for (size_t hop = path.size(); hop-- > 1;) {
    const int layer = places[hop].layer;
    const int turn = rank_[axis_of(path[hop])] - rank_[axis_of(path[hop - 1])];
    const bool keeps_layer = places[hop].in_leg > 0 || (layer == 0 ? turn > 0 : turn < 0);
    places[hop - 1].layer = keeps_layer ? layer : layer + 1;
  }
}

Channels ChannelRule::channels(ChipId from, std::span<const Port> path) const {
  std::vector<Place> places;
  place(path, places);
  Channels channels;
  follow(topology_, from, path, [&](ChipId chip, Port port) {
    channels.push_back(channel(Link::of(chip, port), places[channels.size()]));
  });
  return channels;
}

}  // namespace podemu
