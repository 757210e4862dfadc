#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "ocs/faults/journal.h"

// Job files. Reading throws BadInput.

namespace podemu {

namespace v1 {
class JobSpec;
}

bool is_yaml(const std::string& path);
bool is_hlo(const std::string& path);

// The flags of `podemu run`, and `workload`. Paths become absolute. Keys are not checked here.
std::vector<Setting> read_job(const std::filesystem::path& file);
std::string job_text(const std::vector<Setting>& settings);
// The last value of that key, or an empty one.
std::string value_of(const std::vector<Setting>& settings, std::string_view key);

// Replaces the path of each file of wiring, routes or traffic that the settings name.
void map_input_files(std::vector<Setting>& settings,
                     const std::function<std::string(const std::string&)>& change);
// For a controller, with those files' contents.
v1::JobSpec spec_of(std::vector<Setting> settings);
// The keys that only the one who starts a job's processes may set.
bool is_local_key(std::string_view key);

}  // namespace podemu
