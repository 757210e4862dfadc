#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "chip/shape.h"

namespace podemu::hlo {

inline constexpr int kDeepestNesting = 64;

// Reads HLO's words from left to right, past spaces and comments. It throws BadInput, to which the
// caller adds the place.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  size_t position() const { return at_; }
  bool is_at_end();
  // Zero at the end.
  char peek();
  // Without passing a space.
  bool is_next(char wanted) const { return at_ < text_.size() && text_[at_] == wanted; }

  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  void expect_end();

  // Letters, digits and `._-+`. A name may begin with %.
  std::string_view word();
  bool accept_word(std::string_view wanted);
  int64_t integer();
  // Between quotes of either kind, with its escapes as they stand.
  std::string_view quoted();

  // Calls item() for each of those between the brackets, such as "{}", that commas separate.
  void each(std::string_view brackets, auto item) {
    expect(brackets.substr(0, 1));
    if (accept(brackets.substr(1))) return;
    do {
      item();
    } while (accept(","));
    expect(brackets.substr(1));
  }
  Dims integers(std::string_view brackets = "{}");

  // The text up to one of `stops`, or to a closing bracket that it did not open.
  std::string_view until(std::string_view stops);

  [[noreturn]] void fail(std::string_view wanted);

 private:
  void skip_space();
  bool skip_comment();

  std::string_view text_;
  size_t at_ = 0;
};

// NAME=VALUE, with each value as it is written.
struct Attributes {
  std::vector<std::pair<std::string_view, std::string_view>> all;

  // Those between braces, with spaces between them.
  static Attributes within(std::string_view braced);

  // Empty if it is missing.
  std::string_view operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].empty(); }
  std::string_view required(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t usual) const {
    return has(name) ? integer(name) : usual;
  }
  // None if it is missing.
  Dims integers(std::string_view name) const;
  std::string_view quoted(std::string_view name) const;
};

}  // namespace podemu::hlo
