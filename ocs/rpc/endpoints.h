#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// The user's controllers listen on Unix sockets, in `controllers` under PODEMU_HOME or ~/.podemu.
// Only its owner can enter that folder, and that is what keeps other users out. All of this throws
// BadInput if it cannot be made so.

namespace podemu {

// A folder under PODEMU_HOME, made if need be, that only this user can enter.
std::filesystem::path private_folder(const std::string& name);

// For the controller of one run, unlike any other.
std::filesystem::path new_socket();
// For the standing controller whose state is in `folder`, or in the usual place if that is empty.
std::filesystem::path standing_socket(const std::filesystem::path& folder = {});
// Those that were made on this host. Their controllers may have died.
std::vector<std::filesystem::path> all_sockets();
// Removes the sockets that killed controllers left behind.
void sweep_sockets();

// A name for a folder that goes with this process. Those that killed ones left are removed here.
std::filesystem::path new_scratch_folder();

// While it lives, hosts that share the home can find a controller's network address beside its
// socket.
class AddressNote {
 public:
  AddressNote(const std::filesystem::path& socket, const std::string& address);
  ~AddressNote();
  AddressNote(const AddressNote&) = delete;
  AddressNote& operator=(const AddressNote&) = delete;

 private:
  std::filesystem::path file_;
};

// The usual standing controller: the one on this host, or else one of whom there is a note.
std::string standing_address();
// The addresses, by file. Their controllers may have died.
std::map<std::filesystem::path, std::string> notes_of_other_hosts();

// A socket's path may have only 107 bytes, which a folder alone can exceed.
class ShortAddress {
 public:
  explicit ShortAddress(const std::filesystem::path& socket);

  // Valid in this process while this lives.
  const std::string& path() const { return path_; }
  std::string for_grpc() const { return "unix:" + path_; }

 private:
  Descriptor folder_;
  std::string path_;
};

}  // namespace podemu
