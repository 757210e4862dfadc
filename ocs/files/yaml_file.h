#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <string>
#include <vector>

#include "base/errors.h"
#include "ocs/faults/journal.h"
#include "ocs/pod/pod_spec.h"

// What the readers and writers in this folder share.

namespace podemu {

// The version of job, pod and drill files. One without a `version` key has version 1.
inline constexpr int kYamlVersion = 1;

// A file of one mapping. All of this throws BadInput, with the file's name and the line.
class YamlFile {
 public:
  struct Field {
    std::string key;  // In lower case, with dashes between its words and none before.
    YAML::Node value;
    YAML::Node place;
  };

  explicit YamlFile(const std::filesystem::path& path);

  // All but `version`.
  const std::vector<Field>& top() const { return top_; }
  std::vector<Field> fields(const YAML::Node& mapping) const;
  // Anything but a list counts as a list of one, and nothing as an empty one.
  std::vector<YAML::Node> items(const YAML::Node& list) const;
  std::string text(const YAML::Node& scalar) const;
  int64_t number(const Field& field, int64_t least, int64_t most) const;
  // A path in the file is relative to the file, or with ~/ to the user's home.
  std::string locate(const std::string& path) const;

  BadInput error(const YAML::Node& place, const std::string& what) const;
  BadInput unknown(const Field& field, std::string_view known) const;

 private:
  void spend(const YAML::Node& place, size_t values) const;

  std::filesystem::path path_;
  std::vector<Field> top_;
  mutable size_t values_ = 0;
};

// A job's keys as flags, with absolute paths.
std::vector<Setting> read_settings(const YamlFile& file,
                                   const std::vector<YamlFile::Field>& fields);
void write_settings(YAML::Emitter& out, const std::vector<Setting>& settings);
PodSpec read_pod(const YamlFile& file, const std::vector<YamlFile::Field>& fields);

}  // namespace podemu
