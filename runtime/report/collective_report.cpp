#include "runtime/report/collective_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace podemu {

std::string describe(const CollectiveFacts& facts) {
  return fmt::format("{:.4g} GB/s by algorithm, {:.4g} on the bus; no schedule could take under {}",
                     facts.bandwidth(facts.time) / 1e9, facts.bus_bandwidth(facts.time) / 1e9,
                     to_string(facts.bound));
}

std::string to_table(std::span<const Report> reports) {
  const Report& first = reports.front();
  std::string text = fmt::format("# {}\n", headline(first));
  std::vector<std::string> remarks;
  const auto remark = [&](const std::string& line) {
    if (std::ranges::count(remarks, line) == 0) remarks.push_back(line);
  };
  const auto row = [&](char start, const auto&... cells) {
    text += fmt::format("{}{:>13} {:>13} {:>6} {:>12} {:>9} {:>9} {:>12} {:>12} {:>7}\n", start,
                        cells...);
    text.erase(text.find_last_not_of(" \n") + 1).push_back('\n');
  };
  row('#', "size", "algorithm", "steps", "time", "algbw", "busbw", "bound", "bound busbw",
      "#wrong");
  row('#', "(B)", "", "", "(us)", "(GB/s)", "(GB/s)", "(us)", "(GB/s)", "");
  for (const Report& report : reports) {
    const CollectiveFacts facts = report.collective.value_or(CollectiveFacts{});
    const auto in = [](double unit, double value) { return fmt::format("{:.2f}", value / unit); };
    row(' ', facts.payload.size.count, facts.algorithm, facts.latency_steps,
        in(1e-6, to_seconds(facts.time)), in(1e9, facts.bandwidth(facts.time)),
        in(1e9, facts.bus_bandwidth(facts.time)), in(1e-6, to_seconds(facts.bound)),
        in(1e9, facts.bus_bandwidth(facts.bound)),
        report.run && report.run->was_checked ? "0" : "N/A");
    for (const Incident& incident : report.incidents) {
      const bool is_timed = incident.change.trigger.kind != Trigger::Kind::FromStart;
      remark((is_timed ? fmt::format("at size {}, ", facts.payload.size.count) : "") +
             describe(incident));
    }
    for (const std::string& fault : report.unfired_faults)
      remark(fault + " never fired at some sizes");
    for (const std::string& notice : report.notices) remark(notice);
  }
  for (const std::string& line : remarks) text += "# " + line + "\n";
  return text;
}

}  // namespace podemu
