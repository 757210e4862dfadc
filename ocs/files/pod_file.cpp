#include "ocs/files/pod_file.h"

#include "base/text.h"
#include "ocs/files/yaml_file.h"

namespace podemu {

PodSpec read_pod(const YamlFile& file, const std::vector<YamlFile::Field>& fields) {
  PodSpec pod;
  std::vector<YAML::Node> faults;
  for (const YamlFile::Field& field : fields) {
    if (field.key == "cubes") {
      pod.cubes = static_cast<int>(file.number(field, 1, kCubesInPod));
    } else if (field.key == "faults" || field.key == "fault") {
      for (const YAML::Node& fault : file.items(field.value)) faults.push_back(fault);
    } else {
      throw file.unknown(field, "cubes or faults");
    }
  }
  for (const YAML::Node& fault : faults) {
    const std::string text = lowercase(file.text(fault));
    if (text.find('@') != std::string::npos)
      throw file.error(fault, "a pod has no clock; leave out the part from @");
    try {
      pod.faults.push_back(to_string(parse_physical_fault(text, pod.cubes)));
    } catch (const BadInput& error) {
      throw file.error(fault, error.what());
    }
  }
  return pod;
}

PodSpec read_pod(const std::filesystem::path& file) {
  const YamlFile yaml(file);
  return read_pod(yaml, yaml.top());
}

std::string pod_text(const PodSpec& pod) {
  YAML::Node yaml;
  yaml["version"] = kYamlVersion;
  yaml["cubes"] = pod.cubes;
  yaml["faults"] = pod.faults;
  return YAML::Dump(yaml) + "\n";
}

}  // namespace podemu
