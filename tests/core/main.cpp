#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "base/log.h"

int main(int argc, char** argv) {
  podemu::silence_log();
  return doctest::Context(argc, argv).run();
}
