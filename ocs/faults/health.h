#pragma once

#include <span>
#include <string>
#include <vector>

#include "chip/hardware.h"
#include "ici/timing/link_bytes.h"
#include "ocs/faults/fault.h"

// How faults come to light. `observe` plays the hardware, and `diagnose` the daemons on its hosts,
// which see nothing but the counters. Running jobs and preflight share both.

namespace podemu {

// What a slice was given to do since its counters were last cleared.
struct Exercise {
  Picoseconds compute;  // On each chip, at full speed.
  LinkBytes bytes;      // Empty if there was no traffic.
};

struct Symptoms {
  struct OfChip {
    bool host_beats = true;
    bool answers = true;   // Its host.
    bool advances = true;  // Its count of finished ops.
    double busy_seconds = 0;
  };
  struct OfLink {
    bool has_signal = true;
    double bytes = 0;
    double sending_seconds = 0;  // For each packet's first try.
    double retries = 0;
  };

  double expected_busy_seconds = 0;
  std::vector<OfChip> chips;
  std::vector<OfLink> links;  // By Link::index().
};

Symptoms observe(std::span<const Fault> faults, const Footprint& slice, const Exercise& work,
                 const LinkSpeed& speed);

struct Finding {
  enum class Kind : uint8_t { Silent, Down, Stuck, SlowChip, NoSignal, SlowLink, Lossy };

  Kind kind = Kind::Silent;
  Part part;
  std::string evidence;

  std::string_view sensor() const;
  // From the fault to the alarm. Zero for counters, which are read between steps.
  Picoseconds delay(const Hardware& hardware) const;
  // For the record: whether this is a symptom of that fault.
  bool points_to(const Fault& fault, const Footprint& slice) const;
};

std::vector<Finding> diagnose(const Symptoms& symptoms, const Footprint& slice,
                              const Hardware& hardware);

// A small job that uses every chip and link.
Exercise preflight_exercise(const Topology& topology);

}  // namespace podemu
