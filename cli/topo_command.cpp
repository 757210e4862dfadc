#include "cli/topo_command.h"

#include "base/errors.h"
#include "base/log.h"
#include "cli/command_line.h"
#include "ici/files/routes_file.h"
#include "ici/files/traffic_file.h"
#include "ici/files/wiring_file.h"
#include "runtime/survey/survey.h"

namespace podemu {

void TopoCommand::add_to(CLI::App& command) {
  fabric_.slice.clear();
  command.option_defaults()->take_last();
  command.add_option("SLICE,--slice", fabric_.slice,
                     "Such as 4x4x8, 4x4x8-twisted, v4-256 or 3x5x2-torus");
  command.option_defaults()->always_capture_default();
  fabric_.add_to(command);
  command.option_defaults()->always_capture_default(false);
  command.add_option("--route", route_, "Show the route between two chips, such as 0,0,0 3,2,1")
      ->expected(2)
      ->type_name("CHIP");
  const auto add_export = [&](const char* flag, std::optional<std::string>& file,
                              const char* help) {
    command.add_option(flag, file, help)->type_name("FILE");
  };
  add_export("--export-wiring", wiring_export_, "Write the cables, for --wiring");
  add_export("--export-routes", routes_export_, "Write the table, for --routing");
  add_export("--export-traffic", traffic_export_, "Write what each pair sends, for --traffic");
  add_export("--export-loads", loads_export_, "Write the bytes on each link");
  command.add_flag("--json", json_, "Print one JSON object");
  command.add_flag("--quiet", quiet_, "Print no remarks");
  command.add_option("--mesh", collective_.mesh, "Such as data=4,model=16")
      ->group(CollectiveFlags::kGroup);
  collective_.add_to(command);
}

Workload TopoCommand::traffic(const Topology& topology) const {
  CollectiveFlags flags = collective_;
  if (flags.is_range()) throw BadInput("topo takes one size; `podemu predict` takes a range");
  const std::optional<CollectiveKind> kind = collective_named(flags.traffic.value_or("all-to-all"));
  if (kind) flags.traffic.reset();
  // By default each pair sends one DMA of the size with which all-to-all was measured on real
  // slices.
  if (!collective_.traffic && !flags.bytes)
    flags.bytes = std::to_string((kKiB * 4 * topology.chips()).count);
  return flags.build(kind.value_or(CollectiveKind::AllToAll), topology, std::nullopt, 0).front();
}

void TopoCommand::require_distinct_files() const {
  namespace fs = std::filesystem;
  const auto resolved = [](const std::string& name) {
    std::error_code unreadable;
    return fs::weakly_canonical(fs::current_path() / name, unreadable);
  };
  std::vector<fs::path> used;
  for (const std::string& input :
       {fabric_.wiring.value_or("."), fabric_.routing, collective_.traffic.value_or(".")})
    used.push_back(resolved(input));
  for (const auto* output : {&wiring_export_, &routes_export_, &traffic_export_, &loads_export_}) {
    if (!*output || (*output)->starts_with("/dev/")) continue;
    if (std::ranges::count(used, resolved(**output)) > 0)
      throw BadInput("'{}' is named for two things, and one would be lost; export to another file",
                     **output);
    used.push_back(resolved(**output));
  }
}

void TopoCommand::run() const {
  if (quiet_) silence_log();
  if (fabric_.slice.empty()) throw BadInput("name a SLICE, like `podemu topo 4x4x8`");
  require_distinct_files();
  const Topology topology = fabric_.topology();
  SurveyOptions options{fabric_.faults, parse_routing(fabric_.routing, topology),
                        fabric_.hardware().ici, parse_algorithm(fabric_.algorithm)};
  if (!route_.empty())
    options.route = {topology.parse_chip(route_[0]), topology.parse_chip(route_[1])};
  const Survey survey(topology, traffic(topology), options);
  if (wiring_export_) write_wiring(*wiring_export_, topology);
  if (routes_export_) write_routes(*routes_export_, survey.routes());
  if (traffic_export_) write_traffic(*traffic_export_, topology, survey.schedule.get());
  if (loads_export_) write_loads(*loads_export_, topology, survey.price.bytes);
  if (routes_export_ && !survey.tables.spreads.empty())
    log("a file holds one path for each pair, so {} lacks balanced routing's further ones",
        *routes_export_);
  if (json_) {
    for (const std::string& notice : notices(survey.routes())) log_line(notice);
  }
  print_result(json_ ? to_json(survey) : to_text(survey));
}

}  // namespace podemu
