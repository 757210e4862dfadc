#include "runtime/report/embedding_facts.h"

#include <algorithm>
#include <map>
#include <set>

namespace podemu {

void EmbeddingFacts::describe_tables(const Executable& executable) {
  const TableLayout& first = *executable.lookups.front().layout;
  unit_ = first.spec().unit;
  cores_ = first.spec().cores;
  served_by_core_.resize(first.cores());
  std::set<int> seen;
  std::map<TableSharding, int64_t> tables;
  for (const LookupSite& site : executable.lookups) {
    if (!seen.insert(site.parameters.tables).second) continue;
    size_ += site.layout->whole_size();
    for (const TableSpec& table : site.layout->spec().tables) ++tables[table.sharding];
  }
  shardings_.assign(tables.begin(), tables.end());
}

void EmbeddingFacts::add(const Executable& executable, const StepLoad& load, Picoseconds time,
                         Picoseconds exchanging, int64_t steps) {
  if (load.counts.empty()) return;
  if (!has_steps()) describe_tables(executable);
  const auto times = static_cast<double>(steps);
  steps_ += times;
  time_ += time * steps;
  exchanging_ += exchanging * steps;
  passes_ = std::max(passes_, load.passes);
  for (const IdCounts& counts : load.counts) {
    const std::vector<double>& cores = counts.served_by_core;
    looked_up_ += counts.looked_up.all_rows * times;
    asked_ += counts.asked.all_rows * times;
    updated_ += counts.updated.all_rows * times;
    unmerged_peak_ += static_cast<double>(counts.most_unmerged * std::ssize(cores)) * times;
    served_peak_ += static_cast<double>(counts.served.core.rows * std::ssize(cores)) * times;
    for (size_t core = 0; core < std::min(cores.size(), served_by_core_.size()); ++core)
      served_by_core_[core] += cores[core] * times;
  }
}

int64_t EmbeddingFacts::hottest() const {
  return std::ranges::max_element(served_by_core_) - served_by_core_.begin();
}

}  // namespace podemu
