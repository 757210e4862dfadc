#include "runtime/hlo/scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"

namespace podemu::hlo {
namespace {

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

bool is_of_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-' ||
         c == '+';
}

}  // namespace

bool Scanner::skip_comment() {
  const std::string_view rest = text_.substr(at_);
  const bool is_block = rest.starts_with("/*");
  if (!is_block && !rest.starts_with("//")) return false;
  const size_t end = is_block ? rest.find("*/", 2) : rest.find('\n');
  at_ = end == std::string_view::npos ? text_.size() : at_ + end + (is_block ? 2 : 0);
  return true;
}

void Scanner::skip_space() {
  do {
    while (at_ < text_.size() && is_space(text_[at_])) ++at_;
  } while (is_next('/') && skip_comment());
}

bool Scanner::is_at_end() {
  skip_space();
  return at_ == text_.size();
}

char Scanner::peek() { return is_at_end() ? '\0' : text_[at_]; }

void Scanner::fail(std::string_view wanted) {
  constexpr size_t kShown = 30;
  if (is_at_end()) throw BadInput("the text ends where {} should follow; is it cut short?", wanted);
  const std::string_view rest = text_.substr(at_, kShown);
  throw BadInput("{} should follow, not '{}'", wanted,
                 in_ascii(std::string(rest.substr(0, rest.find_first_of("\r\n")))));
}

bool Scanner::accept(std::string_view wanted) {
  skip_space();
  const bool is_there = text_.substr(at_).starts_with(wanted);
  if (is_there) at_ += wanted.size();
  return is_there;
}

void Scanner::expect(std::string_view wanted) {
  if (!accept(wanted)) fail(fmt::format("'{}'", wanted));
}

void Scanner::expect_end() {
  if (!is_at_end()) fail("nothing");
}

std::string_view Scanner::word() {
  accept("%");
  const size_t first = at_;
  while (at_ < text_.size() && is_of_word(text_[at_])) ++at_;
  if (at_ == first) fail("a name or a number");
  return text_.substr(first, at_ - first);
}

bool Scanner::accept_word(std::string_view wanted) {
  Scanner ahead = *this;
  if (!ahead.accept(wanted) || (ahead.at_ < text_.size() && is_of_word(text_[ahead.at_])))
    return false;
  *this = ahead;
  return true;
}

// The limit keeps sums and differences of a few of them from overflowing.
int64_t Scanner::integer() {
  constexpr int64_t kLargest = int64_t{1} << 48;
  skip_space();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
  if (error != std::errc() || value > kLargest || value < -kLargest)
    fail("a whole number up to 2^48");
  at_ = end - text_.data();
  return value;
}

std::string_view Scanner::quoted() {
  const char quote = peek();
  if (quote != '"' && quote != '\'') fail("a quoted text");
  const size_t first = ++at_;
  while (at_ < text_.size() && text_[at_] != quote) at_ += text_[at_] == '\\' ? 2 : 1;
  if (at_ >= text_.size()) {
    at_ = first;
    throw BadInput("a quote is never closed; is the text cut short?");
  }
  return text_.substr(first, at_++ - first);
}

Dims Scanner::integers(std::string_view brackets) {
  Dims values;
  each(brackets, [&] { values.push_back(integer()); });
  return values;
}

std::string_view Scanner::until(std::string_view stops) {
  skip_space();
  const size_t first = at_;
  for (int depth = 0; at_ < text_.size();) {
    const char next = text_[at_];
    if (depth == 0 && stops.contains(next)) break;
    if (next == '"') {
      quoted();
    } else if (next != '/' || !skip_comment()) {
      if (next == '(' || next == '[' || next == '{') ++depth;
      if ((next == ')' || next == ']' || next == '}') && --depth < 0) break;
      if (depth > kDeepestNesting)
        throw BadInput("brackets are nested more than {} deep", kDeepestNesting);
      ++at_;
    }
  }
  return trim(text_.substr(first, at_ - first));
}

Attributes Attributes::within(std::string_view braced) {
  Attributes attributes;
  if (braced.empty()) return attributes;
  Scanner scanner(braced);
  scanner.expect("{");
  while (!scanner.accept("}")) {
    const std::string_view name = scanner.word();
    scanner.expect("=");
    attributes.all.emplace_back(name, scanner.until(" \n"));
  }
  return attributes;
}

std::string_view Attributes::operator[](std::string_view name) const {
  const auto found = std::ranges::find(all, name, [](const auto& pair) { return pair.first; });
  return found == all.end() ? std::string_view() : found->second;
}

std::string_view Attributes::required(std::string_view name) const {
  if (!has(name)) throw BadInput("it lacks the attribute {}", name);
  return (*this)[name];
}

int64_t Attributes::integer(std::string_view name) const {
  Scanner scanner(required(name));
  const int64_t value = scanner.integer();
  scanner.expect_end();
  return value;
}

Dims Attributes::integers(std::string_view name) const {
  return has(name) ? Scanner((*this)[name]).integers() : Dims();
}

std::string_view Attributes::quoted(std::string_view name) const {
  return has(name) ? Scanner((*this)[name]).quoted() : "";
}

}  // namespace podemu::hlo
