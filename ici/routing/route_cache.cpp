#include "ici/routing/route_cache.h"

#include <unistd.h>
#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <list>
#include <mutex>
#include <sstream>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/home.h"
#include "ici/routing/tpu_router.h"

namespace podemu {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTablesInMemory = 8;
constexpr uintmax_t kMostBytesOnDisk = uintmax_t{256} << 20;
constexpr std::chrono::milliseconds kWorthKeeping{40};

std::string encoded(const auto&... values) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(values...);
  return std::move(stream).str();
}

// A file is the hash of its key and table, and then the table.
std::optional<Routes> load(const fs::path& file, const std::string& key) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  const std::string_view bytes = contents.view();
  if (bytes.size() < key.size()) return std::nullopt;
  const std::string table(bytes.substr(key.size()));
  if (!bytes.starts_with(checksum_of({key, table}))) return std::nullopt;
  std::istringstream stream(table);
  cereal::BinaryInputArchive archive(stream);
  Routes routes;
  archive(routes);
  return routes;
}

void drop_oldest(const fs::path& folder) {
  std::vector<fs::directory_entry> files(fs::directory_iterator(folder), {});
  std::erase_if(files, [](const auto& file) { return file.path().extension() != ".table"; });
  std::ranges::sort(files, std::greater{}, [](const auto& file) { return file.last_write_time(); });
  uintmax_t total = 0;
  for (const fs::directory_entry& file : files) {
    total += file.file_size();
    if (total > kMostBytesOnDisk) fs::remove(file);
  }
}

void store(const fs::path& file, const std::string& key, const Routes& routes) {
  const std::string table = encoded(routes);
  const fs::path draft = fmt::format("{}.{}.table", file.string(), getpid());
  fs::create_directories(file.parent_path());
  std::ofstream(draft, std::ios::binary) << checksum_of({key, table}) << table;
  fs::rename(draft, file);
  drop_oldest(file.parent_path());
}

Routes load_or_solve(const Topology& topology, const DeadLinks& dead, const std::string& key) {
  const std::optional<fs::path> home = podemu_home();
  if (!home) return solve_tpu_routes(topology, dead);
  const fs::path file = *home / "routes" / (key + ".table");
  if (std::optional<Routes> routes = load(file, key)) return std::move(*routes);
  const auto started = std::chrono::steady_clock::now();
  Routes routes = solve_tpu_routes(topology, dead);
  try {
    if (std::chrono::steady_clock::now() - started > kWorthKeeping) store(file, key, routes);
  } catch (const fs::filesystem_error&) {
    // A home that cannot be written costs only time.
  }
  return routes;
}

}  // namespace

std::shared_ptr<const Routes> tpu_routes(const Topology& topology, const DeadLinks& dead) {
  using Entry = std::pair<std::string, std::shared_ptr<const Routes>>;
  static std::mutex mutex;
  static std::list<Entry> latest;

  const std::string key =
      checksum_of({encoded(std::string(PODEMU_ROUTER_HASH), topology.name(), topology.is_real(),
                           topology.fingerprint(), dead.links())});
  const std::lock_guard lock(mutex);
  if (const auto found = std::ranges::find(latest, key, &Entry::first); found != latest.end()) {
    latest.splice(latest.begin(), latest, found);
  } else {
    latest.emplace_front(key, std::make_shared<Routes>(load_or_solve(topology, dead, key)));
    if (latest.size() > kTablesInMemory) latest.pop_back();
  }
  return latest.front().second;
}

}  // namespace podemu
