#pragma once

#include "ici/fabric.h"
#include "ici/slice.h"
#include "ici/timing/link_model.h"
#include "runtime/workloads/test_data.h"
#include "support.h"

namespace podemu::test {

// Meshes, plain and twisted tori of odd and even sizes, and wirings that are none of these.
Topology random_slice(Dice& dice);
// Every switch joins the cubes of a slice in an order of its own, some + face to + face.
Topology randomly_switched(const std::string& slice, Dice& dice);

// Up to `most` faults of all kinds, without triggers, that leave the slice whole.
std::vector<std::string> random_faults(const Topology& topology, int most, Dice& dice);
LinkHealth health_with(const Topology& topology, const std::vector<std::string>& faults);

// Mesh axes, whole or split, or arbitrary lists. They differ in size only if `may_differ`.
Groups random_groups(const Topology& topology, bool may_differ, Dice& dice);

std::shared_ptr<const Schedule> schedule_of(const Topology& topology, CollectiveKind kind,
                                            Bytes size, Algorithm algorithm = Algorithm::Ring,
                                            const std::optional<Groups>& groups = {});

LinkModel::Price price_of(const Topology& topology, const std::shared_ptr<const Schedule>& schedule,
                          const std::vector<std::string>& faults = {}, bool is_balanced = false);

}  // namespace podemu::test
