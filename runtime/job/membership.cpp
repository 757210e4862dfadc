#include "runtime/job/membership.h"

#include <unistd.h>

#include <algorithm>

#include "base/errors.h"

#include "base/log.h"
#include "ocs/rpc/advice.h"
#include "ocs/rpc/clients.h"
#include "ocs/rpc/endpoints.h"
#include "ocs/rpc/server.h"
#include "runtime/job/enrolment.h"

namespace podemu {

namespace fs = std::filesystem;

struct Membership::Parts {
  std::optional<Controller> controller;
  std::optional<ControllerServer> server;
  std::unique_ptr<ControllerClient> client;
  fs::path own_scratch;
};

Membership::Membership(const Series& jobs, RunOptions options, int processes)
    : options_(std::move(options)), parts_(std::make_unique<Parts>()) {
  const Job& job = *jobs.back();
  if (options_.controller.empty() && options_.name.empty())
    options_.name = fmt::format("{}-{}", job.workload().name, getpid());
  v1::Enrolment enrolment = enrolment_of(job, options_, processes);
  if (jobs.size() > 1) {
    // Each of them meets its faults on a pod of its own.
    enrolment.set_is_series(true);
    enrolment.clear_entries();
  }
  std::string network_address = is_socket(options_.controller) ? "" : options_.controller;
  if (options_.controller.empty()) {
    options_.controller = new_socket();
    parts_->server.emplace(parts_->controller.emplace(Controller::Options{job.options().pod}),
                           options_.controller, parse_listen(options_.listen));
    network_address = parts_->server->network_address();
  }
  parts_->client = std::make_unique<ControllerClient>(options_.controller);
  if (options_.enrolled_as == 0) {
    const v1::JobNews news = parts_->client->enrol(enrolment);
    options_.enrolled_as = news.job();
    options_.name = news.name();
    log_line(podctl_advice(is_socket(options_.controller) ? options_.controller : "",
                           network_address, options_.name));
  }
  if (options_.scratch_dir.empty())
    options_.scratch_dir = parts_->own_scratch = new_scratch_folder();
}

Membership::~Membership() {
  std::error_code ignored;
  if (!parts_->own_scratch.empty()) fs::remove_all(parts_->own_scratch, ignored);
}

std::unique_ptr<JobChannel> Membership::channel() const {
  return parts_->client->channel(
      options_.enrolled_as,
      std::max<std::chrono::milliseconds>(options_.hang_timeout, std::chrono::seconds(10)));
}

void Membership::cancel() const { parts_->client->cancel(options_.name); }

}  // namespace podemu
