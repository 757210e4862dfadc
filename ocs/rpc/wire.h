#pragma once

#include <google/protobuf/repeated_field.h>

#include "jobs.pb.h"
#include "ocs/faults/journal.h"

// Between the controller's own types and its messages. Reading throws BadInput.

namespace podemu {

using WireSettings = google::protobuf::RepeatedPtrField<v1::Setting>;

v1::Topology to_wire(const Topology& topology);
v1::Site to_wire(const Site& site);
v1::Entry to_wire(const Entry& entry);
WireSettings to_wire(const std::vector<Setting>& settings);

bool is_more_than_progress(const v1::JobUpdate& update);
void require_job_name(const std::string& name);

Topology from_wire(const v1::Topology& topology);
Site from_wire(const v1::Site& site);
Entry from_wire(const v1::Entry& entry);
std::vector<Setting> from_wire(const WireSettings& settings);

}  // namespace podemu
