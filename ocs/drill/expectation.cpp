#include "ocs/drill/expectation.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

using Json = nlohmann::json;

struct Evidence {
  const std::string& argument;
  const Json& report;
  const Json& reference;
};
using Finding = std::pair<bool, std::string>;

struct Form {
  std::string_view before;
  std::string_view blank;  // Empty if it takes no argument.
  std::string_view after;
  Finding (*judge)(const Evidence&);
};

double number(const Evidence& it) { return parse_number(it.argument).value_or(0); }

Finding has_value(const Json& found, const Json& wanted) {
  return {found == wanted, found.get<std::string>()};
}

Finding has_kind(const Json& list, const std::string& wanted) {
  std::vector<std::string> kinds;
  for (const Json& entry : list) kinds.push_back(entry.at("kind"));
  return {std::ranges::count(kinds, wanted) > 0,
          kinds.empty() ? "none" : fmt::format("{}", fmt::join(kinds, ", "))};
}

Finding same_digest(const Evidence& it) {
  if (it.reference.is_null()) return {false, "the fault-free run has no report"};
  return {it.report.at("digest") == it.reference.at("digest"),
          fmt::format("{}, and {} without faults", it.report.at("digest").get<std::string>(),
                      it.reference.at("digest").get<std::string>())};
}

Finding lost_at_most(const Evidence& it) {
  const int64_t lost = it.report.at("lost_steps");
  return {static_cast<double>(lost) <= number(it), counted(lost, "step")};
}

Finding goodput_over(const Evidence& it) {
  const double percent = 100 * it.report.at("goodput").get<double>();
  return {percent > number(it), fmt::format("{:.4g}%", percent)};
}

constexpr std::array<Form, 9> kForms{{
    {"same digest", "", "", same_digest},
    {"fails", "", "", nullptr},
    {"at most ", "N", " steps lost", lost_at_most},
    {"at most ", "N", " step lost", lost_at_most},
    {"goodput over ", "0..100", "%", goodput_over},
    {"recovered by ", "reroute|reconfigure|standby|restart", "",
     [](const Evidence& it) { return has_kind(it.report.at("recoveries"), it.argument); }},
    {"went through ", "rewire|move|preempt", "",
     [](const Evidence& it) { return has_kind(it.report.at("events"), it.argument); }},
    {"digest is ", "HASH", "",
     [](const Evidence& it) { return has_value(it.report.at("digest"), it.argument); }},
    {"report is ", "HASH", "",
     [](const Evidence& it) { return has_value(it.report.at("report_digest"), it.argument); }},
}};

bool fills(std::string_view blank, const std::string& argument) {
  if (blank == "N") return parse_count(argument).has_value();
  const double number = parse_number(argument).value_or(-1);
  if (blank == "0..100") return number >= 0 && number <= 100;
  return blank == "HASH" ? !argument.empty() : std::ranges::count(split(blank, '|'), argument) > 0;
}

}  // namespace

Expectation::Expectation(std::string job, const std::string& sentence)
    : job_(std::move(job)), sentence_(lowercase(sentence)) {
  std::vector<std::string> known;
  for (; form_ < kForms.size(); ++form_) {
    const Form& form = kForms[form_];
    known.push_back(fmt::format("\"{}{}{}\"", form.before, form.blank, form.after));
    const size_t fixed = form.before.size() + form.after.size();
    if (sentence_.size() < fixed || !sentence_.starts_with(form.before) ||
        !sentence_.ends_with(form.after))
      continue;
    argument_ = trim(sentence_.substr(form.before.size(), sentence_.size() - fixed));
    if (fills(form.blank, argument_)) return;
  }
  throw BadInput("'{}' is not an expectation; write one of {}", excerpt(sentence),
                 fmt::join(known, ", "));
}

bool Expectation::needs_reference() const { return kForms[form_].judge == same_digest; }

bool Expectation::expects_failure() const { return kForms[form_].judge == nullptr; }

Verdict Expectation::judge(const std::string& state, const std::string& report,
                           const std::string& reference) const {
  if (expects_failure()) return {job_, sentence_, state == "failed", "it " + state};
  if (report.empty()) return {job_, sentence_, false, "the job has no report"};
  const auto [holds, found] = kForms[form_].judge(
      {argument_, Json::parse(report), reference.empty() ? Json() : Json::parse(reference)});
  return {job_, sentence_, holds, found};
}

}  // namespace podemu
