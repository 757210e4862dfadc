#include "ocs/serve/serve.h"

#include "base/errors.h"
#include "base/interrupts.h"
#include "base/log.h"
#include "ocs/rpc/advice.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/server.h"
#include "ocs/serve/submission.h"
#include "ocs/serve/supervisor.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

Descriptor claim(const fs::path& folder) try {
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  std::optional<Descriptor> lock = try_lock(folder / ".lock");
  if (lock) return std::move(*lock);
  throw BadInput("a controller is running on {} already; use it, or another --state",
                 folder.string());
} catch (const std::system_error& error) {
  throw BadInput("the controller cannot keep its state there: {}; use another --state",
                 error.what());
}

// A forgotten flag must not bring a cluster's jobs onto its login node.
void note_hostfile(const fs::path& hostfile, const fs::path& link, const Controller& controller) {
  std::error_code none;
  const fs::path before = fs::read_symlink(link, none);
  if (hostfile.empty() && !before.empty() && controller.list_jobs({}).jobs_size() > 0) {
    throw BadInput(
        "this controller's jobs ran on other hosts; give --hostfile {} again, or one that names "
        "localhost",
        before.string());
  }
  fs::remove(link, none);
  if (!hostfile.empty()) fs::create_symlink(hostfile, link, none);
}

}  // namespace

void serve(
    const ServeOptions& options,
    const std::function<void(const fs::path& socket, const std::string& advice)>& on_listening) {
  catch_interrupts(false);
  const fs::path folder =
      options.folder.empty() ? private_folder("pod") : fs::absolute(options.folder);
  const Descriptor lock = claim(folder);
  const fs::path socket = standing_socket(options.folder);
  Controller controller({options.pod, folder / "state.sqlite", options.most_processes});
  note_hostfile(options.hostfile, folder / "hostfile", controller);
  std::vector<std::string> flags;
  if (!options.hostfile.empty()) flags = {"--hostfile", options.hostfile};
  const ControllerServer server(controller, socket, options.port, [&](const v1::JobSpec& spec) {
    return submit(spec, folder / "jobs", flags, controller);
  });
  on_listening(socket, podctl_advice(socket, server.network_address(), ""));

  Supervisor supervisor(controller, socket, flags);
  for (int64_t last = controller.describe_pod().last_event(); interrupts() == 0;) {
    supervisor.look_round();
    for (const v1::Event& event : controller.events(last, std::chrono::milliseconds(50))) {
      log("{}{}{}", event.job(), event.job().empty() ? "" : ": ", event.text());
      last = event.id();
    }
  }
  supervisor.wind_down();
}

}  // namespace podemu
