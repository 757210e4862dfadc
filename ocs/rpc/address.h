#pragma once

#include <optional>
#include <string>
#include <string_view>

// A controller's address is the absolute path of a socket, or HOST:PORT. These throw BadInput.

namespace podemu {

inline bool is_socket(std::string_view address) {
  return address.find('/') != std::string_view::npos;
}

// From unix:PATH, PATH, HOST:PORT, or `auto` for the standing controller.
std::string parse_address(std::string_view text);

// By which other hosts can reach this one.
std::string name_for_others();

// Where a controller listens besides its socket.
struct NetworkPort {
  std::string host;  // Empty for all of this host's addresses.
  int port = 0;      // Zero for any that is free.

  bool is_loopback() const {
    return host == "localhost" || host == "[::1]" || host.starts_with("127.");
  }
  std::string to_bind() const;
  // What to tell others, once the port is known.
  std::string address(int bound_port) const;
};

// From PORT, HOST:PORT or `none`. `auto` gives a port if the user is on another host.
std::optional<NetworkPort> parse_listen(std::string_view text);

}  // namespace podemu
