#include "ocs/rpc/address.h"

#include <algorithm>
#include <cstdlib>

#include "base/errors.h"
#include "base/host.h"
#include "base/text.h"
#include "ici/transport/launch_rank.h"
#include "ocs/rpc/endpoints.h"

namespace podemu {
namespace {

std::optional<NetworkPort> parse_port(std::string_view text) {
  constexpr int kHighestPort = 65'535;
  const size_t colon = text.rfind(':');
  const std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  const std::optional<int64_t> port = parse_count(text.substr(colon + 1));
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (!port || *port > kHighestPort || !(host.empty() || is_ipv6 || is_host_name(host)) ||
      is_socket(host))
    return std::nullopt;
  return NetworkPort{std::string(host), static_cast<int>(*port)};
}

}  // namespace

// If mpirun came here by ssh, the address that it used is known to work, which our name is not. A
// batch job only inherits the variable.
std::string name_for_others() {
  const char* connection = std::getenv("SSH_CONNECTION");  // FROM PORT TO PORT
  if (connection == nullptr || is_on_slurm_node() || !launch_rank().is_remote) return host_name();
  const std::vector<std::string_view> fields = split(connection, ' ');
  return fields.size() == 4 && is_host_name(fields[2]) ? std::string(fields[2]) : host_name();
}

std::string parse_address(std::string_view text) {
  constexpr std::string_view kScheme = "unix:";
  if (lowercase(text) == "auto") return standing_address();
  if (is_socket(text) && (text.starts_with(kScheme) || text.find("://") == std::string_view::npos))
    return std::filesystem::absolute(text.substr(text.starts_with(kScheme) ? kScheme.size() : 0));
  const std::optional<NetworkPort> port = parse_port(text);
  if (port && !port->host.empty() && port->port != 0) return port->to_bind();
  throw BadInput(
      "'{}' is not a controller's address; use the unix:PATH or HOST:PORT that it printed, or auto",
      excerpt(text));
}

std::string NetworkPort::to_bind() const {
  return fmt::format("{}:{}", host.empty() ? "[::]" : host, port);
}

std::string NetworkPort::address(int bound_port) const {
  const bool is_any = host.empty() || host == "0.0.0.0" || host == "[::]";
  return NetworkPort{is_any ? name_for_others() : host, bound_port}.to_bind();
}

std::optional<NetworkPort> parse_listen(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "none" || (word == "auto" && !launch_rank().is_remote)) return std::nullopt;
  if (word == "auto") return NetworkPort{};
  if (std::optional<NetworkPort> port = parse_port(text)) return port;
  throw BadInput("--listen takes PORT, HOST:PORT, none or auto, not '{}'", excerpt(text));
}

}  // namespace podemu
