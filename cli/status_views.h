#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "controller.pb.h"

// What podctl prints of a controller's answers.

namespace podemu {

using Json = nlohmann::ordered_json;

inline std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json as_json(const v1::FaultStatus& fault);
Json as_json(const v1::FaultList& list);
Json as_json(const v1::JobStatus& job);
Json as_json(const v1::PodStatus& pod);
Json as_json(const v1::Event& event);

std::string as_text(const v1::FaultStatus& fault);
std::string as_text(const v1::FaultList& list);
std::string as_text(const v1::JobStatus& job);
std::string as_text(const v1::PodStatus& pod);  // In a few lines.
std::string as_text(const v1::Event& event);

std::string job_table(const std::vector<v1::JobStatus>& jobs);
std::string fault_table(const std::vector<v1::FaultStatus>& faults);
std::string cube_table(const v1::PodStatus& pod);
std::string event_heading();

}  // namespace podemu
