#include "ocs/files/yaml_file.h"

#include <yaml-cpp/depthguard.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace podemu {
namespace {

// Aliases can make a short file hold very many.
constexpr size_t kMostValues = 100'000;
constexpr std::string_view kQuoteHint =
    "within [ ] or { }, put quotes round a value that has commas";

}  // namespace

YamlFile::YamlFile(const std::filesystem::path& path) : path_(path) {
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(read_file(path, kMiB));
  } catch (const YAML::DeepRecursion&) {
    throw BadInput("{} is nested too deeply; its lists and mappings need four levels",
                   path.string());
  } catch (const YAML::Exception& error) {
    throw BadInput(
        "{}, line {}: this is not YAML ({}); write `key: value`, indent with spaces, and begin a "
        "title or comment with #",
        path.string(), error.mark.line + 1, excerpt(error.msg));
  }
  std::vector<YAML::Node> filled;
  for (const YAML::Node& document : documents) {
    if (!document.IsNull()) filled.push_back(document);
  }
  if (filled.size() != 1) {
    throw BadInput("{} holds {}; it must have one, of `key: value` lines", path.string(),
                   counted(std::ssize(filled), "YAML document"));
  }
  for (const Field& field : fields(filled[0])) {
    if (field.key != "version") {
      top_.push_back(field);
    } else if (number(field, 1, 1'000'000) > kYamlVersion) {
      throw error(field.place,
                  fmt::format("this podemu reads up to version {}; upgrade it", kYamlVersion));
    }
  }
}

void YamlFile::spend(const YAML::Node& place, size_t values) const {
  values_ += values;
  if (values_ > kMostValues)
    throw error(place, fmt::format("the file has over {} values", kMostValues));
}

std::vector<YamlFile::Field> YamlFile::fields(const YAML::Node& mapping) const {
  if (!mapping.IsMap()) throw error(mapping, "expected `key: value`, with a space after the colon");
  spend(mapping, mapping.size());
  std::vector<Field> fields;
  std::set<std::string> keys;
  for (const auto& pair : mapping) {
    std::string key = lowercase(text(pair.first));
    std::ranges::replace(key, '_', '-');
    key.erase(0, key.find_first_not_of('-'));
    if (pair.second.IsNull() && mapping.Style() == YAML::EmitterStyle::Flow)
      throw error(pair.first, fmt::format("'{}' has no value; {}", excerpt(key), kQuoteHint));
    if (!keys.insert(key).second)
      throw error(pair.first,
                  fmt::format("'{}' comes twice; give it once (several faults go in a list)",
                              excerpt(key)));
    fields.push_back({key, pair.second, pair.first});
  }
  return fields;
}

std::vector<YAML::Node> YamlFile::items(const YAML::Node& list) const {
  if (!list.IsSequence()) return list.IsNull() ? std::vector<YAML::Node>() : std::vector{list};
  spend(list, list.size());
  std::vector<YAML::Node> items;
  for (const YAML::Node& item : list) {
    if (item.IsNull()) continue;
    const bool is_cut = list.Style() == YAML::EmitterStyle::Flow && item.IsScalar() &&
                        !items.empty() && item.Tag() == "?" && parse_count(item.Scalar()) &&
                        items.back().Scalar().find(':') != std::string::npos;
    if (is_cut) throw error(item, std::string(kQuoteHint));
    items.push_back(item);
  }
  return items;
}

std::string YamlFile::text(const YAML::Node& scalar) const {
  constexpr size_t kBytesOfAValue = 100;
  if (!scalar.IsScalar()) throw error(scalar, "expected one plain value here");
  spend(scalar, scalar.Scalar().size() / kBytesOfAValue);
  return std::string(trim(scalar.Scalar()));
}

int64_t YamlFile::number(const Field& field, int64_t least, int64_t most) const {
  const int64_t number = parse_count(field.value.IsScalar() ? text(field.value) : "").value_or(-1);
  if (number >= least && number <= most) return number;
  throw error(field.place,
              fmt::format("{} takes a whole number from {} to {}", field.key, least, most));
}

std::string YamlFile::locate(const std::string& path) const {
  const char* home = std::getenv("HOME");
  if (path.starts_with("~/") && home != nullptr) return home + path.substr(1);
  return std::filesystem::absolute(path_).parent_path() / path;
}

BadInput YamlFile::error(const YAML::Node& place, const std::string& what) const {
  return BadInput("{}, line {}: {}", path_.string(), place.Mark().line + 1, what);
}

BadInput YamlFile::unknown(const Field& field, std::string_view known) const {
  return error(field.place,
               fmt::format("'{}' is not a key here; use {}", excerpt(field.key), known));
}

}  // namespace podemu
