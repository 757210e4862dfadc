#include "cli/fabric_flags.h"

#include "ici/slice.h"

namespace podemu {

void FabricFlags::add_to(CLI::App& command) {
  command.add_option("--wiring", wiring, "A CSV file of cables, in place of the slice's own")
      ->type_name("FILE");
  command.add_option("--routing", routing, "A FILE has routes as CSV")
      ->type_name("tpu|balanced|FILE");
  command.add_option("--algorithm", algorithm, "Of the collectives")
      ->type_name("auto|ring|direct|low-latency|single-ring|one-way-ring");
  command.add_option("--generation", generation, "Of the chips");
  add_repeated(
      command, "--fault", faults,
      "Such as link:1,0,0:+y, ocs:x5 or slow-link:1,0,0:+y:0.5; in a job also chip:1,0,0, host:1, "
      "cube:0, slow-chip:1,0,0:0.5 or stuck-chip:1,0,0, and with @step=3 or @t=2.5ms; repeatable");
  add_repeated(command, "--assume", assumptions,
               "A figure of the model, such as table-load=5ms; repeatable");
}

Topology FabricFlags::topology() const {
  return wiring ? parse_slice(slice, *wiring) : parse_slice(slice);
}

Hardware FabricFlags::hardware() const {
  Hardware hardware = parse_generation(generation);
  for (const std::string& assumption : assumptions) hardware.assume(assumption);
  return hardware;
}

void add_repeated(CLI::App& command, const char* flag, std::vector<std::string>& values,
                  const char* help) {
  command.add_option(flag, values, help)->take_all()->allow_extra_args(false)->default_str("");
}

}  // namespace podemu
