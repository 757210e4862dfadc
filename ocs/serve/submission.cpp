#include "ocs/serve/submission.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <random>

#include "base/errors.h"
#include "base/files.h"
#include "base/text.h"
#include "ocs/files/job_file.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

void require_plain(const std::vector<Setting>& settings) {
  const auto is_of_a_flag = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || letter == '-';
  };
  for (const auto& [key, value] : settings) {
    if (key.empty() || key[0] == '-' || !std::ranges::all_of(key, is_of_a_flag))
      throw BadInput("'{}' is not a key of a job; see `podemu run --help`", excerpt(key));
    if (is_local_key(key)) {
      throw BadInput(
          "a submitted job cannot set '{}'; leave it out. The controller keeps its checkpoints, in "
          "the folder that `podctl status --job` shows",
          key);
    }
  }
}

}  // namespace

v1::JobStatus submit(const v1::JobSpec& spec, const fs::path& jobs, const Inspector& inspect,
                     Controller& controller) {
  std::vector<Setting> settings = from_wire(spec.settings());
  require_plain(settings);
  const fs::path folder =
      jobs / fmt::format("{:%Y%m%d-%H%M%S}-{:08x}", fmt::gmtime(std::time(nullptr)),
                         std::random_device()());
  if (!fs::create_directories(folder))
    throw JobFailure("{} exists; submit it again", folder.string());
  try {
    std::map<std::string, std::string> copies;
    map_input_files(settings, [&](const std::string& name) {
      const auto file = spec.files().find(name);
      if (file == spec.files().end())
        throw BadInput("the job names the file '{}', which did not come with it", excerpt(name));
      const auto [copy, is_new] =
          copies.emplace(name, fmt::format("input-{}.csv", copies.size() + 1));
      if (is_new) write_durably(folder / copy->second, {file->second});
      return copy->second;
    });
    write_durably(folder / kJobFile, {job_text(settings)});
    sync_folder(folder);
    sync_folder(jobs);
    v1::Enrolment enrolment;
    try {
      enrolment = inspect(folder / kJobFile);
    } catch (const JobFailure& error) {
      throw BadInput("the job would fail: {}", error.what());
    }
    enrolment.set_folder(folder);
    return controller.submit(enrolment);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

}  // namespace podemu
