#include "ocs/serve/submission.h"

#include <fmt/chrono.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <semaphore>
#include <thread>

#include "base/child.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/interrupts.h"
#include "base/text.h"
#include "ocs/files/job_file.h"
#include "ocs/rpc/wire.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

BadInput missing(const std::string& file) {
  return BadInput("the job names the file '{}', which did not come with it", excerpt(file));
}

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

// As the job's processes will read it, which know other spellings of the keys.
void require_own_files(const fs::path& folder) {
  std::vector<Setting> settings = read_job(folder / kJobFile);
  map_input_files(settings, [&](const std::string& name) {
    const fs::path file = name;
    if (file.parent_path() == folder && file.filename().string().starts_with("input-") &&
        fs::exists(file))
      return name;
    throw missing(name);
  });
}

v1::Enrolment inspect(const fs::path& folder, std::vector<std::string> words) {
  constexpr std::chrono::minutes kTimeToCompile{2};
  static std::counting_semaphore<> turns(4);
  const Descriptor output(memfd_create("enrolment", MFD_CLOEXEC));
  const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
  turns.acquire();
  const std::shared_ptr<void> turn(nullptr, [](void*) { turns.release(); });
  words.insert(words.begin(), {own_program(), "inspect", folder / kJobFile});
  const pid_t child =
      Child{.words = words, .output = output.number(), .errors = errors.number()}.start();
  const auto deadline = std::chrono::steady_clock::now() + kTimeToCompile;
  std::optional<int> status;
  while (!(status = exit_status(child))) {
    if (interrupts() > 0 || std::chrono::steady_clock::now() > deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  v1::Enrolment enrolment;
  if (*status == 0 && enrolment.ParseFromString(read_file(output.path(), kMiB * 64)))
    return enrolment;
  const std::string complaint = complaint_in(errors.path());
  if (*status == 2) throw BadInput("{}", complaint);
  if (*status == 1) throw BadInput("the job would fail: {}", complaint);
  throw JobFailure(
      "the job did not compile within {} minutes and the host's memory ({}); try `podemu predict` "
      "on it",
      kTimeToCompile.count(), describe_exit(*status));
}

}  // namespace

v1::JobStatus submit(const v1::JobSpec& spec, const fs::path& jobs,
                     const std::vector<std::string>& flags, Controller& controller) {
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
      if (file == spec.files().end()) throw missing(name);
      const auto [copy, is_new] = copies.emplace(
          name, fmt::format("input-{}.{}", copies.size() + 1, is_hlo(name) ? "hlo" : "csv"));
      if (is_new) write_durably(folder / copy->second, {file->second});
      return copy->second;
    });
    write_durably(folder / kJobFile, {job_text(settings)});
    sync_folder(folder);
    sync_folder(jobs);
    require_own_files(folder);
    v1::Enrolment enrolment = inspect(folder, flags);
    enrolment.set_folder(folder);
    return controller.submit(enrolment);
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
}

}  // namespace podemu
