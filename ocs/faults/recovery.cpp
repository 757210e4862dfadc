#include "ocs/faults/recovery.h"

#include <algorithm>
#include <limits>

namespace podemu {
namespace {

constexpr int kChipsOnAHost = kChipsInCube / kHostsInCube;

}  // namespace

Recovery first_response(const Fault& fault, Recovery asked) {
  // Every cube has a cable through every switch. A slow part has yet to be found.
  if (fault.kind == Fault::Kind::Switch || fault.only_slows()) return Recovery::Reroute;
  if (asked != Recovery::Auto) return asked;
  return fault.stops_chips() ? Recovery::Reconfigure : Recovery::Reroute;
}

// Hosts share the writing, and each reads all that its chips hold.
RecoveryTimes::RecoveryTimes(const Hardware& hardware, const StateSize& state) {
  const ControlSpeed& control = hardware.control;
  const Bytes on_a_host = state.on_a_chip * std::min(kChipsOnAHost, state.chips);
  save = control.storage_latency +
         state.whole / ceil_div(state.chips, kChipsOnAHost) / control.storage;
  restore = control.storage_latency + on_a_host / control.storage;
  wiring = control.mirror_move + control.preflight + hardware.ici.table_load;
  start = control.job_start;
  takeover = control.mirror_move + hardware.ici.table_load + on_a_host / control.dcn;
}

std::optional<int64_t> break_even(Picoseconds move, Picoseconds tax_on_a_step) {
  if (tax_on_a_step.count <= 0) return std::nullopt;
  return static_cast<int64_t>(
      std::min<Int128>(move.count / tax_on_a_step.count, std::numeric_limits<int64_t>::max()));
}

}  // namespace podemu
