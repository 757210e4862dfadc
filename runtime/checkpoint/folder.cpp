#include "runtime/checkpoint/folder.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr int kKept = 3;
constexpr std::string_view kFormat = "podemu checkpoint";
constexpr std::string_view kPrefix = "step-";
constexpr const char* kDraft = ".draft";
constexpr const char* kManifest = "manifest.json";

std::string to_text(const Manifest& manifest) {
  Json json{{"format", kFormat},
            {"version", kVersion},
            {"job", manifest.job},
            {"fingerprint", checksum_of({manifest.job})},
            {"step", manifest.moment.step},
            {"emulated_time", to_exact_string(manifest.moment.time)},
            {"sum_order", manifest.sum_order},
            {"arrays", Json::object()},
            {"files", Json::object()}};
  if (manifest.instruction_set) json["instruction_set"] = name(*manifest.instruction_set);
  for (const auto& [array, shape] : manifest.arrays)
    json["arrays"][array] = {{"dtype", name(shape.type)}, {"shape", shape.dims}};
  for (const FileSum& file : manifest.files)
    json["files"][file.name] = {{"bytes", file.bytes}, {"xxh128", file.checksum}};
  json["xxh128"] = checksum_of({json.dump()});
  return json.dump(2) + "\n";
}

Manifest from_json(const Json& json) {
  Manifest manifest{json.at("job"),
                    {json.at("step"), parse_duration(json.at("emulated_time").get<std::string>())},
                    json.at("sum_order")};
  manifest.instruction_set = parse_instruction_set(json.value("instruction_set", ""));
  for (const auto& [array, shape] : json.at("arrays").items())
    manifest.arrays[array] = {dtype_named(shape.at("dtype").get<std::string>()).value(),
                              shape.at("shape")};
  for (const auto& [file, sum] : json.at("files").items())
    manifest.files.push_back({fs::path(file).filename(), sum.at("bytes"), sum.at("xxh128")});
  return manifest;
}

}  // namespace

CheckpointFolder::CheckpointFolder(fs::path path, std::string job) try
    : path_(std::move(path)), job_(std::move(job)) {
  fs::create_directories(path_);
  std::optional<Descriptor> lock = try_lock(path_ / ".lock");
  if (!lock)
    throw BadInput("another job is using {}; give each its own --checkpoint-dir", path_.string());
  lock_ = std::move(*lock);
  for (const int64_t step : steps()) {
    try {
      read_manifest(step);
    } catch (const JobFailure&) {
      continue;  // It is set aside when its turn comes.
    }
  }
  discard_draft();
} catch (const std::system_error& error) {
  throw BadInput("checkpoints cannot be kept there: {}; use another --checkpoint-dir",
                 error.what());
}

fs::path CheckpointFolder::path_of(int64_t step) const {
  return path_ / fmt::format("{}{:08}", kPrefix, step);
}

std::vector<int64_t> CheckpointFolder::steps() const {
  std::vector<int64_t> steps;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, gone)) {
    const std::string name = entry.path().filename();
    const auto step = parse_count(name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "");
    if (step && path_of(*step) == entry.path()) steps.push_back(*step);
  }
  std::ranges::sort(steps, std::greater{});
  return steps;
}

// Throws JobFailure if it is damaged, and BadInput if it is sound but not for this job.
Manifest CheckpointFolder::read_manifest(int64_t step) const {
  const fs::path file = path_of(step) / kManifest;
  Manifest manifest;
  int version = 0;
  try {
    Json json = Json::parse(read_file(file, kMiB * 64));
    version = json.at("version");
    const std::string checksum = json.at("xxh128");
    json.erase("xxh128");
    if (checksum != checksum_of({json.dump()})) throw JobFailure("its checksum differs");
    if (version == kVersion) manifest = from_json(json);
  } catch (const std::exception& error) {
    throw JobFailure("{} is damaged: {}", kManifest, excerpt(error.what()));
  }
  if (version != kVersion) {
    throw BadInput("{} has version {} of the format, and this podemu knows {}; upgrade it",
                   file.string(), version, kVersion);
  }
  if (manifest.job != job_) {
    throw BadInput(
        "{} belongs to another job; use another --checkpoint-dir.\n  That: {}\n  This: {}",
        path_of(step).string(), manifest.job, job_);
  }
  if (manifest.moment.step != step) throw JobFailure("it holds step {}", manifest.moment.step);
  return manifest;
}

fs::path CheckpointFolder::open_draft() const {
  discard_draft();
  fs::create_directories(path_ / kDraft);
  return path_ / kDraft;
}

void CheckpointFolder::discard_draft() const {
  std::error_code ignored;
  fs::remove_all(path_ / kDraft, ignored);
}

void CheckpointFolder::commit(const Manifest& manifest) const {
  const fs::path draft = path_ / kDraft;
  write_durably(draft / kManifest, {to_text(manifest)});
  sync_folder(draft);
  const fs::path place = path_of(manifest.moment.step);
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, place.c_str(), RENAME_EXCHANGE) != 0) {
    fs::remove_all(place);  // There is none, or this file system cannot exchange.
    fs::rename(draft, place);
  }
  sync_folder(path_);
  discard_draft();

  int kept = 0;
  for (const int64_t step : steps()) {
    if (step > manifest.moment.step || ++kept <= kKept) continue;
    fs::rename(path_of(step), draft);
    discard_draft();
  }
}

std::optional<Manifest> CheckpointFolder::newest(int64_t last_step,
                                                 std::vector<std::string>& remarks) const {
  for (const int64_t step : steps()) {
    if (step > last_step) continue;
    try {
      Manifest manifest = read_manifest(step);
      for (const FileSum& file : manifest.files) {
        const fs::path path = path_of(step) / file.name;
        if (!fs::exists(path)) throw JobFailure("{} is missing", file.name);
        if (sum_of(path) != file) throw JobFailure("{} fails its checksum", file.name);
      }
      return manifest;
    } catch (const BadInput&) {
      throw;
    } catch (const std::runtime_error& damage) {
      const fs::path aside = path_of(step) += ".damaged";
      std::error_code ignored;
      fs::remove_all(aside, ignored);
      fs::rename(path_of(step), aside, ignored);
      remarks.push_back(
          fmt::format("the checkpoint of step {} is passed over: {}", step, damage.what()));
    }
  }
  return std::nullopt;
}

std::optional<InstructionSet> CheckpointFolder::instruction_set() const {
  for (const int64_t step : steps()) {
    try {
      return read_manifest(step).instruction_set;
    } catch (const JobFailure&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace podemu
