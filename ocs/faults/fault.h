#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ici/link_health.h"
#include "ocs/pod/footprint.h"

namespace podemu {

// What is wrong with which part.
struct Fault {
  enum class Kind : uint8_t {
    Link,
    Switch,
    Chip,
    Host,
    Cube,
    SlowLink,
    LossyLink,
    SlowChip,
    StuckChip,
    Miswire,
  };

  Kind kind = Kind::Link;
  Part part;
  double share = 0;            // Of speed left, or of packets lost.
  std::array<int, 2> ports{};  // Of the switch, whose fibres a miswire exchanges.

  bool kills_links() const { return kind == Kind::Link || kind == Kind::Switch; }
  bool stops_chips() const;
  bool only_slows() const;
  // Whether idle hardware shows it. The others take a job or a preflight to find.
  bool is_evident() const { return kills_links() || (stops_chips() && kind != Kind::StuckChip); }
  // The parts that cannot be used while it lasts. None for a switch, which jobs route round.
  std::vector<Part> spoils() const;

  // The same fault of the slice at another site. None if the part is not the slice's.
  std::optional<Fault> moved(const Footprint& from, const Footprint& to) const;
};

Part::Kind part_kind(Fault::Kind kind);
Fault::Kind parse_fault_kind(std::string_view word);  // slow-link. Throws BadInput.
bool is_physical(std::string_view spelling);

// These take lower case and throw BadInput. A repair may leave out the share at the end.
//
// In a slice's own coordinates: link:1,2,3:+x, ocs:x5, chip:1,2,3, host:7, cube:0,
// slow-link:1,2,3:+x:0.5, lossy-link:1,2,3:+x:1e-4, slow-chip:1,2,3:0.5 or stuck-chip:1,2,3.
Fault parse_fault(std::string_view text, const Footprint& slice, bool is_repair = false);
// The same with `pod/` and the part's address, or pod/miswire:x5:6:14.
Fault parse_physical_fault(std::string_view text, int cubes = kCubesInPod, bool is_repair = false);

std::string to_string(const Fault& fault, const Footprint& slice);
std::string to_string(const Fault& fault);                       // As a physical one.
std::string describe(const Part& part, const Footprint& slice);  // host:7
std::string fault_name(Link link, const Topology& topology);

// Whether they are of one kind and one part, whatever their shares.
bool is_alike(const Fault& one, const Fault& other);
bool is_alike(const Fault& one, const Fault& other, const Footprint& slice);

// What some faults leave of a slice's links.
LinkHealth link_health(std::span<const Fault> faults, const Footprint& slice);
// And of the speed of each of its chips. Zero for one that is dead or stuck.
std::vector<double> chip_speeds(std::span<const Fault> faults, const Footprint& slice);
// If they leave the slice in two parts, says which faults and chips.
std::optional<std::string> describe_cut(std::span<const Fault> faults, const Footprint& slice);

}  // namespace podemu
