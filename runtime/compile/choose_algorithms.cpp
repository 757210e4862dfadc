#include <map>

#include "ici/timing/algorithm_choice.h"
#include "runtime/compile/passes.h"

namespace podemu {

Collective collective_of(const op::Communicate& op, const Shape& input, const Shape& output) {
  return {op.kind,      op.reducer, output.type, std::max(input.elements(), output.elements()),
          op.algorithm, op.blocks,  op.shipments};
}

void choose_algorithms(Program& program, const Topology& topology, const LinkSpeed& speed,
                       Algorithm forced) {
  std::map<std::pair<Collective, int>, Algorithm> chosen;
  for (Node& node : program.nodes) {
    auto* op = std::get_if<op::Communicate>(&node.op);
    if (op == nullptr || op->algorithm != Algorithm::Auto) continue;
    op->algorithm = runs_on_grid(op->kind) ? forced : Algorithm::Direct;
    if (op->algorithm == Algorithm::LowLatency && op->kind != CollectiveKind::AllReduce)
      op->algorithm = Algorithm::Direct;
    if (op->algorithm != Algorithm::Auto) continue;
    const Collective collective =
        collective_of(*op, program.nodes[node.operands[0]].shape, node.shape);
    Algorithm& quickest = chosen[{collective, op->groups}];
    if (quickest == Algorithm::Auto)
      quickest = quickest_algorithm(topology, speed, collective, program.groups[op->groups]);
    op->algorithm = quickest;
  }
}

}  // namespace podemu
