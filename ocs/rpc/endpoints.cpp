#include "ocs/rpc/endpoints.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>

#include "base/errors.h"
#include "base/home.h"
#include "ici/transport/world.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

fs::path home() {
  if (const std::optional<fs::path> home = podemu_home()) return *home;
  throw BadInput("HOME is not set; set PODEMU_HOME to a folder of your own");
}

// A home folder may be shared between hosts, but a socket works on one.
std::string host_prefix() { return host_name() + "_"; }

bool is_refused(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool refused = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 &&
                       errno == ECONNREFUSED;
  close(probe);
  return refused;
}

}  // namespace

Endpoints::Endpoints() : folder_(home() / "controllers") {
  std::error_code ignored;  // Opening the folder reports what matters.
  fs::create_directories(folder_.parent_path(), ignored);
  if (mkdir(folder_.c_str(), S_IRWXU) == 0 || errno == EEXIST) {
    descriptor_ = open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  }
  if (descriptor_ < 0) {
    throw BadInput("cannot use {}: {}; set PODEMU_HOME to a folder of your own", folder_.string(),
                   std::strerror(errno));
  }
  struct stat facts {};
  if (fstat(descriptor_, &facts) != 0 || facts.st_uid != geteuid() ||
      fchmod(descriptor_, S_IRWXU) != 0) {
    close(descriptor_);
    throw BadInput("{} cannot be made private to you; set PODEMU_HOME to a folder of your own",
                   folder_.string());
  }
}

Endpoints::~Endpoints() { close(descriptor_); }

std::string Endpoints::new_name() {
  return fmt::format("{}{}_{:08x}", host_prefix(), getpid(), std::random_device()());
}

// A socket's path may have only 107 bytes, which a folder alone can exceed.
std::string Endpoints::short_path(const std::string& name) const {
  return fmt::format("/proc/self/fd/{}/{}", descriptor_, name);
}

std::vector<std::string> Endpoints::names() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    std::error_code gone;
    if (entry.is_socket(gone) && name.starts_with(host_prefix())) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void Endpoints::sweep() const {
  // A new socket also refuses connections, for the instant before its controller listens.
  const auto old = fs::file_time_type::clock::now() - std::chrono::seconds(10);
  for (const std::string& name : names()) {
    std::error_code gone;
    if (fs::last_write_time(folder_ / name, gone) < old && is_refused(short_path(name))) {
      fs::remove(folder_ / name, gone);
    }
  }
}

}  // namespace podemu
