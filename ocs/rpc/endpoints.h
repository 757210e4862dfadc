#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace podemu {

// The folder in which the user's controllers listen, one Unix socket each: `controllers` under
// PODEMU_HOME, or under ~/.podemu. Only its owner can enter it, and that is what keeps other users
// out. Throws BadInput if it cannot be made so.
class Endpoints {
 public:
  Endpoints();
  ~Endpoints();
  Endpoints(const Endpoints&) = delete;
  Endpoints& operator=(const Endpoints&) = delete;

  const std::filesystem::path& folder() const { return folder_; }

  // A name for a new controller, unlike any other.
  static std::string new_name();
  // The sockets that were made on this host. Their controllers may have died.
  std::vector<std::string> names() const;
  // Removes sockets that killed controllers left behind.
  void sweep() const;

  // A gRPC address, valid in this process while this object lives.
  std::string address(const std::string& name) const { return "unix:" + short_path(name); }

 private:
  std::string short_path(const std::string& name) const;

  std::filesystem::path folder_;
  int descriptor_ = -1;
};

}  // namespace podemu
