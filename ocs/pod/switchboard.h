#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ocs/pod/footprint.h"

namespace podemu {

// Two ports of one switch that its mirrors join.
struct CrossConnect {
  SwitchPort one;
  SwitchPort other;
};

// What the switches must join to give a slice its optical cables, except those to vacant cubes.
// Throws BadInput if it has a cable that neither they nor the copper can make.
std::vector<CrossConnect> cross_connects(const Footprint& slice);
// Throws that, and also if the slice is in two parts or lacks some of its copper.
void require_wirable(const Topology& topology);

// How many of `wanted` are not among `present`. Each takes one move of a pair of mirrors.
int mirrors_to_move(const std::vector<CrossConnect>& present,
                    const std::vector<CrossConnect>& wanted);

// The mirrors of the 48 switches, and the fibres that are plugged into them.
class Switchboard {
 public:
  Switchboard();

  // Changes one slice's cross-connects, touches only those that differ, and returns how many it
  // made. No other slice may hold one of their ports.
  int reconnect(const std::vector<CrossConnect>& present, const std::vector<CrossConnect>& wanted);
  std::optional<SwitchPort> joined_to(SwitchPort port) const;

  // Exchanges the fibres in two ports, as a slip of the hand would. The plan knows nothing of it.
  void swap_fibres(Switch optical, std::array<int, 2> ports);
  // The fibre at which the light from the fibre planned for `port` comes out.
  std::optional<Part> far_fibre(SwitchPort port) const;

 private:
  std::vector<int16_t> mirrors_;  // These three by SwitchPort::index().
  std::vector<int16_t> fibres_;   // The port that the fibre in this one was planned for.
  std::vector<int16_t> sockets_;  // The reverse.
};

// The links that a slice's chips find by asking their neighbours who they are, breadth first.
struct Discovery {
  struct Surprise {
    std::vector<Part> fibres;  // Its two ends, as planned.
    std::string description;
  };

  Discovery(const Switchboard& board, const Footprint& slice);

  std::vector<Cable> cables;
  std::vector<Surprise> surprises;  // Where that is not the topology that was asked for.
};

}  // namespace podemu
