#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace podemu {

// The user asked for something impossible. The message names the cause and the remedy.
class BadInput : public std::runtime_error {
 public:
  template <class... Args>
  explicit BadInput(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The input was sound, but the job cannot go on: a fault with no recovery, or a lost process.
class JobFailure : public std::runtime_error {
 public:
  template <class... Args>
  explicit JobFailure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Prints `reason` and exits with status 1 at once, which makes mpirun end the job's other
// processes. For failures after which an orderly end would wait for ever.
[[noreturn]] void abandon_job(std::string_view reason);

// Reports a bug in podemu itself by throwing std::logic_error.
[[noreturn]] void bug(const char* what, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE());

// An invariant of our own. It stays on in release builds.
inline void check(bool holds, const char* what, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
  if (!holds) bug(what, file, line);
}

}  // namespace podemu
