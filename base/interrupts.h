#pragma once

namespace podemu {

// From now on SIGINT, SIGTERM and SIGHUP are counted, so that a job can end after the step in hand.
// With `exit_unaided`, a second one, or three seconds after the first, ends the process at once.
void catch_interrupts(bool exit_unaided);
int interrupts();

inline constexpr int kInterruptedStatus = 130;
inline constexpr int kSecondsToStop = 3;

}  // namespace podemu
