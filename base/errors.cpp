#include "base/errors.h"

#include <cstdlib>

namespace podemu {

void abandon_job(std::string_view reason) {
  fmt::print(stderr, "podemu: {}\n", reason);
  std::_Exit(1);
}

void bug(const char* what, const char* file, int line) {
  throw std::logic_error(
      fmt::format("internal error at {}:{}: expected that {}; please report it", file, line, what));
}

}  // namespace podemu
