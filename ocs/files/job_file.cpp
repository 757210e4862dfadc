#include "ocs/files/job_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "ici/traffic_patterns.h"
#include "ocs/files/yaml_file.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

constexpr std::array<std::string_view, 6> kRepeatable{"fault", "heal",   "rewire",
                                                      "event", "assume", "input"};
constexpr std::array<std::string_view, 5> kLocalPaths{"checkpoint-dir", "output", "export-drill",
                                                      "pod", "hostfile"};

bool is_among(const auto& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

// Their flags take several values, between commas.
constexpr std::array<std::string_view, 4> kLists{"mesh", "rows", "bottom-mlp", "top-mlp"};

bool names_a_file(const Setting& setting) {
  const std::string word = lowercase(setting.value);
  if (setting.key == "routing") return word != "tpu" && word != "balanced";
  if (setting.key == "traffic") return !is_traffic_pattern(word);
  if (setting.key == "workload") return is_hlo(word);
  return setting.key == "wiring" || setting.key == "data" || setting.key == "input";
}

// A mapping stands for NAME=VALUE pairs, as in `mesh` and `assume`.
std::vector<std::string> values_of(const YamlFile& file, const YamlFile::Field& field) {
  std::vector<std::string> values;
  for (const YAML::Node& item : file.items(field.value)) {
    if (!item.IsMap() || (field.key != "mesh" && field.key != "assume")) {
      values.push_back(file.text(item));
      continue;
    }
    for (const YamlFile::Field& pair : file.fields(item))
      values.push_back(pair.key + "=" + file.text(pair.value));
  }
  return values;
}

}  // namespace

std::vector<Setting> read_settings(const YamlFile& file,
                                   const std::vector<YamlFile::Field>& fields) {
  std::vector<Setting> settings;
  for (const YamlFile::Field& field : fields) {
    const std::string singular = field.key.substr(0, field.key.size() - 1);
    const std::string key =
        field.key.ends_with('s') && is_among(kRepeatable, singular) ? singular : field.key;
    std::vector<std::string> values = values_of(file, field);
    if (is_among(kLists, key) && !values.empty())
      values = {fmt::format("{}", fmt::join(values, ","))};
    if (values.size() != 1 && !is_among(kRepeatable, key))
      throw file.error(field.place, fmt::format("'{}' takes one value", excerpt(key)));
    for (const std::string& value : values)
      settings.push_back({key, is_among(kLocalPaths, key) ? file.locate(value) : value});
  }
  map_input_files(settings, [&](const std::string& path) { return file.locate(path); });
  return settings;
}

void write_settings(YAML::Emitter& out, const std::vector<Setting>& settings) {
  std::vector<std::string> keys;
  for (const Setting& setting : settings) {
    if (!is_among(keys, setting.key)) keys.push_back(setting.key);
  }
  for (const std::string& key : keys) {
    out << YAML::Key << key << YAML::Value;
    if (!is_among(kRepeatable, key)) {
      out << value_of(settings, key);
      continue;
    }
    out << YAML::BeginSeq;
    for (const Setting& setting : settings) {
      if (setting.key == key) out << setting.value;
    }
    out << YAML::EndSeq;
  }
}

bool is_yaml(const std::string& path) {
  const std::string name = lowercase(path);
  return name.ends_with(".yaml") || name.ends_with(".yml");
}

// XLA's dumps end in .txt.
bool is_hlo(const std::string& path) {
  const std::string name = lowercase(path);
  return name.ends_with(".hlo") || name.ends_with(".txt");
}

std::vector<Setting> read_job(const std::filesystem::path& file) {
  const YamlFile yaml(file);
  std::vector<Setting> settings = read_settings(yaml, yaml.top());
  if (value_of(settings, "workload").empty())
    throw BadInput("{} names no workload; add a line like `workload: transformer`", file.string());
  return settings;
}

std::string job_text(const std::vector<Setting>& settings) {
  YAML::Emitter out;
  out << YAML::BeginMap << YAML::Key << "version" << YAML::Value << kYamlVersion;
  write_settings(out, settings);
  out << YAML::EndMap << YAML::Newline;
  return out.c_str();
}

std::string value_of(const std::vector<Setting>& settings, std::string_view key) {
  const auto found = std::ranges::find(settings.rbegin(), settings.rend(), key, &Setting::key);
  return found == settings.rend() ? "" : found->value;
}

void map_input_files(std::vector<Setting>& settings,
                     const std::function<std::string(const std::string&)>& change) {
  for (Setting& setting : settings) {
    if (names_a_file(setting)) setting.value = change(setting.value);
    if (setting.key != "rewire") continue;
    RewireSpelling rewire(setting.value);
    if (!rewire.file.empty()) rewire.file = change(rewire.file);
    setting.value = to_string(rewire);
  }
}

v1::JobSpec spec_of(std::vector<Setting> settings) {
  constexpr Bytes kLargestFile = kMiB * 32;
  v1::JobSpec spec;
  map_input_files(settings, [&](const std::string& path) {
    std::error_code unreadable;
    if (const uintmax_t size = std::filesystem::file_size(path, unreadable);
        !unreadable && size > kLargestFile.count)
      throw BadInput(
          "{} is longer than the {} that can travel with a job; use `podemu run --controller auto`",
          path, to_string(kLargestFile));
    (*spec.mutable_files())[path] = read_file(path, kLargestFile);
    return path;
  });
  *spec.mutable_settings() = to_wire(settings);
  return spec;
}

bool is_local_key(std::string_view key) {
  return is_among(kLocalPaths, key) || key == "controller" || key == "listen";
}

}  // namespace podemu
