#pragma once

#include <map>
#include <optional>
#include <set>

#include "ocs/control/floor.h"

namespace podemu {

// How to make room for a job that finds none free.
struct Clearing {
  Site site;
  std::map<int, Site> moves;  // Small jobs that fit elsewhere, and where.
  std::set<int> preemptions;  // Jobs of lower priority.
  std::set<int> standbys;     // Jobs that lose theirs.
  std::set<int> promises;
};

// Whether it can be told to take a checkpoint and leave.
bool can_be_displaced(const JobRecord& job);

// Prefers moves to preemptions, low priorities to high ones, and few chips to many. With
// `is_patient` it also counts on chips that it must wait for, and then disturbs nobody.
std::optional<Clearing> plan_clearing(const Ledger& ledger, Floor floor, const JobRecord& job,
                                      bool is_patient);

}  // namespace podemu
