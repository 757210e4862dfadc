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

// The one beside this program, by its path unless that folder is on the PATH.
std::string podctl_program() {
  const std::filesystem::path folder = own_program().parent_path();
  const char* path = std::getenv("PATH");
  std::error_code unreadable;
  const bool is_bare =
      std::ranges::count(split(path == nullptr ? "" : path, ':'), folder.string()) > 0 ||
      !std::filesystem::exists(folder / "podctl", unreadable);
  return is_bare ? "podctl" : for_shell((folder / "podctl").string());
}

}  // namespace

std::string podctl_advice(const std::string& address, const std::string& job) {
  const bool is_on_network = !address.empty() && !is_socket(address);
  const std::string program = podctl_program();
  const std::string request = job.empty() ? "status" : "--job " + for_shell(job) + " status";
  const std::string by_ssh =
      fmt::format("ssh {} {} {}", for_shell(name_for_others()), program, request);
  if (!is_on_network)
    return "Watch it with:\n  " + (launch_rank().is_remote ? by_ssh : program + " " + request);
  std::string advice =
      fmt::format("Watch it with:\n  {} --controller {} {}", program, for_shell(address), request);
  if (launch_rank().is_remote)
    advice += "\nor, from a host that does not share this home:\n  " + by_ssh;
  return advice;
}

}  // namespace podemu
