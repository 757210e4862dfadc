#include "runtime/launch/hostfile.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/errors.h"
#include "base/files.h"
#include "base/host.h"
#include "base/text.h"

namespace podemu {
namespace {

constexpr std::string_view kGroup = ListedHost::kGroup;
constexpr size_t kMostHosts = 4096;
constexpr int kMostSlots = 65'536;

// Spaces, tabs, commas and `=` all separate.
std::vector<std::string> words_in(std::string_view line) {
  std::string text(split(line, '#')[0]);
  std::ranges::replace_if(
      text,
      [](char letter) {
        return std::string_view("\t,;=\"").find(letter) != std::string_view::npos;
      },
      ' ');
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

bool is_heading(const std::vector<std::string>& words) {
  static const std::set<std::string> kTitles{"host", "hosts", "hostname", "node", "nodes"};
  return words.size() == 2 && kTitles.contains(lowercase(words[0])) &&
         lowercase(words[1]) == "slots";
}

int parse_slots(std::string_view text) {
  const int64_t slots = parse_count(text).value_or(0);
  if (slots < 1 || slots > kMostSlots)
    throw BadInput("'{}' is not a number of slots from 1 to {}", excerpt(text), kMostSlots);
  return static_cast<int>(slots);
}

ListedHost parse_host(const std::vector<std::string>& words) {
  const size_t start = lowercase(words[0]).starts_with(kGroup) ? kGroup.size() : 0;
  const std::vector<std::string_view> parts = split(std::string_view(words[0]).substr(start), ':');
  if (parts[0].find('@') != std::string_view::npos)
    throw BadInput("a user's name belongs in ~/.ssh/config, since Open MPI fails on it here");
  if (parts.size() > 2 || !is_host_name(parts[0]))
    throw BadInput("'{}' is not a host's name or IPv4 address", excerpt(words[0]));
  ListedHost host{std::string(start == 0 ? "" : kGroup).append(parts[0]),
                  parts.size() == 2 ? parse_slots(parts[1]) : 0};
  if (words.size() == 2 && parse_count(words[1])) return {host.name, parse_slots(words[1])};
  for (size_t i = 1; i < words.size(); i += 2) {
    const std::string key = lowercase(words[i]);
    const bool is_limit = key == "max_slots" || key == "max-slots";
    if (!is_limit && key != "slots" && key != "cpu")
      throw BadInput("'{}' is not a setting of a host", excerpt(words[i]));
    const int slots = parse_slots(i + 1 < words.size() ? words[i + 1] : "");
    if (!is_limit || host.slots == 0) host.slots = slots;
  }
  return host;
}

std::set<std::string> addresses_of(const std::string& name) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0) return {};
  std::set<std::string> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    addresses.insert(text.data());
  }
  freeaddrinfo(found);
  return addresses;
}

// Batch systems name a node once for each of its slots.
void add(std::vector<ListedHost>& hosts, const ListedHost& host) {
  const auto known = std::ranges::find(hosts, lowercase(host.name),
                                       [](const ListedHost& it) { return lowercase(it.name); });
  if (known != hosts.end()) {
    known->slots = std::min(std::max(known->slots, 1) + std::max(host.slots, 1), kMostSlots);
  } else if (hosts.push_back(host); hosts.size() > kMostHosts) {
    throw BadInput("there are more than {} hosts", kMostHosts);
  }
}

}  // namespace

std::vector<ListedHost> read_hostfile(const std::filesystem::path& file) {
  const std::string text = read_text_file(file, kMiB);
  std::vector<ListedHost> listed;
  int number = 0;
  for (const std::string_view line :
       split(text, text.find('\n') == std::string::npos ? '\r' : '\n')) {
    ++number;
    const std::vector<std::string> words = words_in(line);
    if (words.empty() || (listed.empty() && is_heading(words))) continue;
    try {
      add(listed, parse_host(words));
    } catch (const BadInput& error) {
      throw BadInput(
          "{}, line {}: {}; write a line like `node1 slots=4` for each host, and start other lines "
          "with #",
          file.string(), number, error.what());
    }
  }
  if (listed.empty())
    throw BadInput("{} names no host; write a line like `node1 slots=4` for each", file.string());
  std::vector<ListedHost> hosts;
  for (const ListedHost& host : listed) {
    const auto addresses =
        host.is_group() ? addresses_of(host.name.substr(kGroup.size())) : std::set<std::string>();
    for (const std::string& address : addresses) hosts.push_back({address, host.slots});
    if (addresses.empty()) hosts.push_back(host);
  }
  return hosts;
}

}  // namespace podemu
