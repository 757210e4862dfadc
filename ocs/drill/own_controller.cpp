#include "ocs/drill/own_controller.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>

#include "base/child.h"
#include "base/errors.h"
#include "ocs/files/pod_file.h"
#include "ocs/rpc/endpoints.h"

namespace podemu {

OwnController::OwnController(const std::filesystem::path& podemu, const PodSpec& pod)
    : folder_(new_scratch_folder()), socket_(standing_socket(folder_)) {
  std::filesystem::create_directories(folder_);
  write_durably(folder_ / "pod.yaml", {pod_text(pod)});
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw JobFailure("the host refused a pipe");
  const Descriptor reader(ends[0]);
  {
    const Descriptor writer(ends[1]);
    process_ = Child{.words = {podemu, "serve", "--quiet", "--state", folder_, "--pod",
                               folder_ / "pod.yaml"},
                     .output = writer.number()}
                   .start();
  }
  // It prints its address when it listens.
  std::array<char, PIPE_BUF> address;
  if (read(reader.number(), address.data(), address.size()) > 0) return;
  waitpid(process_, nullptr, 0);
  std::filesystem::remove_all(folder_);
  throw JobFailure("`{} serve` did not start", podemu.string());
}

OwnController::~OwnController() {
  kill(process_, SIGTERM);
  waitpid(process_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace podemu
