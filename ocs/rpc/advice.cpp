#include "ocs/rpc/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/child.h"
#include "base/text.h"
#include "ici/transport/launch_rank.h"
#include "ocs/rpc/address.h"

namespace podemu {
namespace {

std::string for_shell(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._-:+@").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

// The one beside this program. A shell that ssh starts may have another PATH than ours.
std::string podctl_program(bool has_our_path) {
  const std::filesystem::path folder = own_program().parent_path();
  const char* path = std::getenv("PATH");
  const bool is_on_path =
      has_our_path && path != nullptr && std::ranges::count(split(path, ':'), folder.string()) > 0;
  std::error_code unreadable;
  return is_on_path || !std::filesystem::exists(folder / "podctl", unreadable)
             ? "podctl"
             : for_shell((folder / "podctl").string());
}

}  // namespace

std::string podctl_advice(const std::string& socket, const std::string& network_address,
                          const std::string& job) {
  const std::string request = job.empty() ? "status" : "--job " + for_shell(job) + " status";
  const bool is_remote = launch_rank().is_remote;
  std::string advice = "Watch it with:\n  ";
  if (!network_address.empty()) {
    advice += fmt::format("{} --controller {} {}", podctl_program(true), for_shell(network_address),
                          request);
    if (!is_remote || socket.empty()) return advice;
    advice += "\nor, from a host that does not share this home:\n  ";
  }
  if (!is_remote) return advice + podctl_program(true) + " " + request;
  // Two shells read these words.
  return advice + fmt::format("ssh {} {} --controller {} {}", for_shell(name_for_others()),
                              for_shell(podctl_program(false)),
                              for_shell(for_shell("unix:" + socket)), request);
}

}  // namespace podemu
