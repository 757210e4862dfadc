#include "ocs/rpc/endpoints.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <random>

#include "base/errors.h"
#include "base/home.h"
#include "base/host.h"
#include "base/text.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

// A home folder may be shared between hosts, but a socket works on one.
std::string host_prefix() { return host_name() + "_"; }

fs::path socket_called(const std::string& name) {
  return private_folder("controllers") / (host_prefix() + name);
}

constexpr const char* kNoteEnding = ".address";

fs::path note_for(fs::path socket) { return socket += kNoteEnding; }

bool is_refused(const fs::path& path) {
  const ShortAddress short_address(path);
  sockaddr_un address{.sun_family = AF_UNIX};
  short_address.path().copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(probe.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 &&
         errno == ECONNREFUSED;
}

}  // namespace

fs::path private_folder(const std::string& name) try {
  const std::optional<fs::path> home = podemu_home();
  if (!home) throw BadInput("HOME is not set; set PODEMU_HOME to a folder of your own");
  fs::path path = *home / name;
  std::error_code ignored;  // Opening the folder reports what matters.
  fs::create_directories(*home, ignored);
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(), path.string());
  }
  const Descriptor folder(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat facts{};
  if (fstat(folder.number(), &facts) != 0 || facts.st_uid != geteuid() ||
      fchmod(folder.number(), S_IRWXU) != 0) {
    throw BadInput("{} cannot be made private to you; set PODEMU_HOME to a folder of your own",
                   path.string());
  }
  return path;
} catch (const std::system_error& error) {
  throw BadInput("cannot use {}; set PODEMU_HOME to a folder of your own", error.what());
}

fs::path new_socket() {
  return socket_called(fmt::format("{}_{:08x}", getpid(), std::random_device()()));
}

fs::path standing_socket(const fs::path& folder) {
  if (folder.empty()) return socket_called("serve");
  const std::string path = fs::weakly_canonical(folder);
  return socket_called(fmt::format("serve_{:08x}", XXH32(path.data(), path.size(), 0)));
}

std::vector<fs::path> all_sockets() {
  std::vector<fs::path> sockets;
  for (const fs::directory_entry& entry : fs::directory_iterator(private_folder("controllers"))) {
    std::error_code gone;
    if (entry.is_socket(gone) && entry.path().filename().string().starts_with(host_prefix()))
      sockets.push_back(entry.path());
  }
  std::ranges::sort(sockets);
  return sockets;
}

void sweep_sockets() {
  // A new socket also refuses connections, for the instant before its controller listens.
  const auto old = fs::file_time_type::clock::now() - std::chrono::seconds(10);
  for (const fs::path& socket : all_sockets()) {
    std::error_code gone;
    if (fs::last_write_time(socket, gone) >= old || !is_refused(socket)) continue;
    fs::remove(note_for(socket), gone);
    fs::remove(socket, gone);
  }
}

fs::path new_scratch_folder() {
  const fs::path all = private_folder("scratch");
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(all, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(host_prefix())) continue;
    const auto owner =
        parse_count(split(std::string_view(name).substr(host_prefix().size()), '_')[0]);
    if (owner && kill(static_cast<pid_t>(*owner), 0) != 0 && errno == ESRCH)
      fs::remove_all(entry.path(), ignored);
  }
  return all / new_socket().filename();
}

AddressNote::AddressNote(const fs::path& socket, const std::string& address)
    : file_(note_for(socket)) {
  std::ofstream(file_) << address << '\n';
}

AddressNote::~AddressNote() {
  std::error_code gone;
  fs::remove(file_, gone);
}

std::map<fs::path, std::string> notes_of_other_hosts() {
  std::map<fs::path, std::string> notes;
  for (const fs::directory_entry& entry : fs::directory_iterator(private_folder("controllers"))) {
    const fs::path& file = entry.path();
    std::string address;
    if (file.extension() == kNoteEnding && !file.filename().string().starts_with(host_prefix()) &&
        std::ifstream(file) >> address)
      notes[file] = address;
  }
  return notes;
}

std::string standing_address() {
  const fs::path socket = standing_socket();
  if (std::error_code gone; fs::exists(socket, gone) && !is_refused(socket)) return socket;
  for (const auto& [note, address] : notes_of_other_hosts()) {
    if (note.stem().string().ends_with("_serve")) return address;
  }
  return socket;
}

ShortAddress::ShortAddress(const fs::path& socket) try
    : folder_(socket.parent_path(), O_RDONLY | O_DIRECTORY),
      path_(folder_.path() / socket.filename()) {
} catch (const std::system_error& error) {
  throw BadInput("no controller can be in {}; use the address that `podemu serve` printed",
                 error.what());
}

}  // namespace podemu
