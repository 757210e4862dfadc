#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace podemu {

// Progress and notices go to standard error, a line each. Any thread may call these.
void log_line(std::string_view line);
void silence_log();

template <class... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  log_line(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace podemu
