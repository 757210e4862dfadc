// Prints the seconds that a controller takes to place and wire a whole pod, discovery and preflight
// included, and then to give it another shape.

#include <fmt/format.h>

#include <chrono>

#include "ici/slice.h"
#include "ocs/control/controller.h"
#include "ocs/rpc/wire.h"

int main() try {
  using namespace podemu;
  const auto seconds = [](const auto& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  Controller controller({});
  v1::Enrolment job;
  job.set_recovery("auto");
  v1::JobUpdate update;
  update.set_lead(1);
  update.mutable_attach();
  const double placing = seconds([&] {
    *job.mutable_topology() = to_wire(parse_slice("16x16x16"));
    update.set_job(controller.enrol(job).job());
  });
  controller.update(update);
  update.set_sequence(1);
  const double rewiring = seconds([&] {
    *update.mutable_rewire() = to_wire(parse_slice("8x16x32"));
    controller.update(update);
  });
  const v1::JobStatus status = controller.status({});
  fmt::print("{} {}\n", placing, rewiring);
  return status.slice() == "8x16x32" && status.state() == "running" ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
