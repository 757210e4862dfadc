#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "base/log.h"
#include "runtime/job/run.h"

int main(int argc, char** argv) {
  podemu::silence_log();
  if (podemu::launch_rank().process != 0) {
    podemu::follow_lead({});
    return 0;
  }
  return doctest::Context(argc, argv).run();
}
