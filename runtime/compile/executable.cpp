#include "runtime/compile/executable.h"

#include <algorithm>
#include <numeric>

#include "base/errors.h"
#include "runtime/compile/passes.h"

namespace podemu {

Program prepare(const Program& program, const Topology& topology, const LinkSpeed& speed,
                Algorithm algorithm) {
  if (program.chips != topology.chips()) {
    throw BadInput("the program was built for {} chips, and slice {} has {}", program.chips,
                   topology.name(), topology.chips());
  }
  check_semaphores(program);
  Program prepared = simplify(form_reduce_scatters(simplify(program)));
  choose_algorithms(prepared, topology, speed, algorithm);
  return prepared;
}

Executable compile(const Program& program, const Topology& topology, Precision precision) {
  Executable executable = lower(prepare(program, topology), topology, precision);
  overlap_collectives(executable);
  plan_buffers(executable);
  return executable;
}

std::vector<HbmUse> Executable::hbm_at_peak() const {
  std::vector<Bytes> live(steps.size() + 2);
  for (const Buffer& buffer : buffers) {
    if (buffer.host_only) continue;
    live[buffer.first_step] += buffer.size;
    live[buffer.last_step + 1] -= buffer.size;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  const auto fullest = std::ranges::max_element(live) - live.begin();

  std::vector<HbmUse> uses;
  for (const Buffer& buffer : buffers) {
    if (!buffer.host_only && buffer.first_step <= fullest && fullest <= buffer.last_step) {
      uses.push_back({buffer.label, buffer.size});
    }
  }
  return uses;
}

}  // namespace podemu
