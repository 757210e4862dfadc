#include "base/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace podemu {
namespace {

std::atomic<int> count = 0;
std::atomic<bool> exits = false;

void on_signal(int /*signal*/) {
  if (++count > 1 && exits) _exit(kInterruptedStatus);
  if (exits) alarm(kSecondsToStop);
}

}  // namespace

void catch_interrupts(bool exit_unaided) {
  exits = exit_unaided;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) sigaction(signal, &action, nullptr);
  // Under nohup, a hang-up stays ignored.
  struct sigaction inherited{};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

int interrupts() { return count; }

}  // namespace podemu
