#pragma once

#include <filesystem>
#include <string>

namespace podemu {

// What a user's controllers and clients know each other by, over a network. They are the files in
// `credentials` under PODEMU_HOME, which only that user can enter.
struct Credentials {
  // The name in every certificate. Clients trust the one certificate, on whichever host it is.
  static constexpr const char* kServerName = "podemu";

  std::string certificate;
  std::string token;
  std::string key;  // For servers alone.

  static std::filesystem::path folder();
  // They are made if there are none. Both throw BadInput.
  static Credentials for_server();
  static Credentials for_client();
};

}  // namespace podemu
