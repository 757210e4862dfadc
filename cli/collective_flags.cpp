#include "cli/collective_flags.h"

#include "base/errors.h"
#include "base/text.h"
#include "ici/files/traffic_file.h"
#include "ici/traffic_patterns.h"
#include "runtime/program/mesh.h"
#include "runtime/workloads/collective.h"

namespace podemu {
namespace {

std::vector<Bytes> parse_sizes(const std::string& text, const std::string& factor_text) {
  constexpr int64_t kLargestFactor = 1024;
  const auto ends = split(text, ':');
  if (ends.size() == 1) return {parse_bytes(text)};
  const Bytes least = parse_bytes(ends.front());
  const Bytes most = parse_bytes(ends.back());
  if (ends.size() > 2 || least.count == 0 || least > most)
    throw BadInput("--bytes {}: a range rises from 1 byte or more, like 1KiB:1GiB", text);
  const int64_t factor = parse_count(factor_text).value_or(0);
  if (factor < 2 || factor > kLargestFactor)
    throw BadInput("--factor takes a whole number from 2 to {}, not '{}'", kLargestFactor,
                   factor_text);
  std::vector<Bytes> sizes;
  for (Bytes size = least; size <= most; size = size * factor) sizes.push_back(size);
  return sizes;
}

std::optional<Groups> parse_groups(const CollectiveFlags& flags, const Topology& topology) {
  if (flags.groups && (flags.mesh || flags.over))
    throw BadInput("give either --groups, or --mesh with --over");
  if (flags.groups) {
    Groups groups;
    for (const std::string_view list : split(*flags.groups, '/')) {
      groups.emplace_back();
      for (const std::string_view chip : split(list, ','))
        groups.back().push_back(topology.parse_chip(chip));
    }
    return groups;
  }
  if (!flags.mesh && !flags.over) return std::nullopt;
  if (!flags.mesh || !flags.over)
    throw BadInput(
        "a collective takes --mesh and --over together, like --mesh data=2,model=4 --over model");
  Mesh::Axes axes;
  for (const std::string_view axis : split(*flags.over, ',')) axes.push_back(lowercase(axis));
  return Mesh(topology, parse_mesh(*flags.mesh, topology.chips())).groups(axes);
}

std::vector<Shipment> parse_traffic(const CollectiveFlags& flags, const std::string& traffic,
                                    const Topology& topology, Bytes size) {
  if (auto pattern = traffic_pattern(lowercase(traffic), topology, size.count))
    return std::move(*pattern);
  if (std::error_code unreadable; !std::filesystem::exists(traffic, unreadable))
    throw BadInput("--traffic takes {}, or a file, and there is no file '{}'", kTrafficPatterns,
                   traffic);
  if (flags.bytes) throw BadInput("the file {} gives the sizes; leave out --bytes", traffic);
  return read_traffic(traffic, topology);
}

}  // namespace

void CollectiveFlags::add_to(CLI::App& command) {
  const auto add = [&](const char* flag, auto& value, const char* type, const std::string& help) {
    command.add_option(flag, value, help)->type_name(type)->group(kGroup);
  };
  add("--bytes", bytes, "SIZE",
      "The larger of one chip's input and output (1MiB), or a range like 1KiB:1GiB");
  add("--factor", factor, "N", "From one size of a range to the next (2)");
  add("--over", over, "AXES",
      "The axes of --mesh that each group spans, such as model or data,model");
  add("--groups", groups, "LISTS", "Groups by chip id, such as 0,1,2/3,4,5,6,7");
  add("--traffic", traffic, "WHAT",
      fmt::format("For all-to-all: {}, or a CSV file of a size for each pair. topo also takes the "
                  "name of a collective",
                  kTrafficPatterns));
}

bool CollectiveFlags::is_range() const { return bytes && bytes->find(':') != std::string::npos; }

std::vector<Workload> CollectiveFlags::build(CollectiveKind kind, const Topology& topology,
                                             const std::optional<std::string>& dtype,
                                             uint64_t seed) const {
  const std::optional<Groups> members = parse_groups(*this, topology);
  if (traffic && (kind != CollectiveKind::AllToAll || members))
    throw BadInput("--traffic is for all-to-all over the whole slice; leave it out, or the groups");
  const DType type = parse_dtype(dtype.value_or(traffic ? "u8" : "f32"));
  std::vector<Workload> workloads;
  for (const Bytes size : parse_sizes(bytes.value_or("1MiB"), factor)) {
    workloads.push_back(traffic ? traffic_workload(topology,
                                                   parse_traffic(*this, *traffic, topology,
                                                                 size / width(type) * width(type)),
                                                   type, seed)
                                : collective_workload(topology, kind, size, type, seed, members));
    // The smallest sizes of a range may all round down to nothing.
    const std::optional<Payload>& before = workloads.front().payload;
    if (workloads.size() == 2 && before && before->size.count == 0)
      workloads.erase(workloads.begin());
  }
  return workloads;
}

std::optional<CollectiveKind> collective_named(const std::string& text) {
  for (const CollectiveKind kind :
       {CollectiveKind::AllReduce, CollectiveKind::AllGather, CollectiveKind::ReduceScatter,
        CollectiveKind::AllToAll, CollectiveKind::Permute}) {
    if (lowercase(text) == name(kind)) return kind;
  }
  return std::nullopt;
}

}  // namespace podemu
