#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace podemu {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

// The trimmed fields between separators; there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

// A whole number from 0 up, or nothing if `text` is anything else.
std::optional<int64_t> parse_count(std::string_view text);
// A finite number such as 0.5 or 1e-4, or nothing.
std::optional<double> parse_number(std::string_view text);

// Users' text for a message: cut short if it is long, and without control characters.
std::string excerpt(std::string_view text);

// Another program's text, with ? for all that is not printable ASCII.
std::string in_ascii(std::string text);

// "1 chip", "8 chips", "8 processes".
std::string counted(int64_t count, std::string_view noun);

}  // namespace podemu
