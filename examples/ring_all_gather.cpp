// An all-gather written with remote DMAs and a semaphore, timed beside the built-in one.
// Run it as it is, or with a process for each chip: mpirun -n 8 build/bin/ring_all_gather

#include <iostream>

#include "ici/slice.h"
#include "runtime/job/run.h"
#include "runtime/program/mesh.h"
#include "runtime/program/random.h"
#include "runtime/program/remote_dma.h"

using namespace podemu;

constexpr int64_t kBlock = 1 << 18;

// Each chip passes on what it got last, so after n - 1 turns it has seen every block.
Value gather_round_ring(const Value& own, const Mesh& mesh) {
  const std::vector<ChipId> ring = mesh.groups({"ring"})[0];
  const int64_t chips = std::ssize(ring);
  Groups to_next;
  for (int64_t i = 0; i < chips; ++i) to_next.push_back({ring[i], ring[(i + 1) % chips]});

  ProgramBuilder& builder = *own.builder;
  const Value rank = mesh.index(builder, {"ring"});
  Semaphore arrived(builder);
  Value all = builder.filled({own.type(), {chips * kBlock}}, 0);
  Value block = own;
  for (int64_t turn = 0; turn < chips; ++turn) {
    const bool is_last = turn == chips - 1;
    const Value next = is_last ? block : remote_dma(block, to_next, arrived);
    const Value owner = (rank + static_cast<double>(chips - turn)) % static_cast<double>(chips);
    all = dynamic_update_slice(all, block, {owner * kBlock});  // While the DMA is in flight.
    if (!is_last) arrived.wait();
    block = next;
  }
  return all;
}

Workload gathering(const Topology& slice, bool with_dmas) {
  const Mesh mesh(slice, {{"ring", slice.chips()}});
  ProgramBuilder start(slice.chips());
  start.output(random_unit(random_key(start, 0, 0), index_across_chips(start, {kBlock})));
  ProgramBuilder step(slice.chips());
  const Value own = step.parameter({DType::F32, {kBlock}});
  step.output(with_dmas ? gather_round_ring(own, mesh) : all_gather(own, mesh.groups({"ring"})));
  return {with_dmas ? "dma-ring" : "built-in", start.program(), step.program()};
}

int main() try {
  const Topology slice = parse_slice("2x2x2");
  const Job own(gathering(slice, true), slice, {});
  const Job built_in(gathering(slice, false), slice, {});
  for (const Report& report : run({&own, &built_in})) std::cout << to_text(report);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
