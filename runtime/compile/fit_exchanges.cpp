#include "chip/host_buffer.h"
#include "ici/collectives/exchange_schedule.h"
#include "runtime/compile/passes.h"

namespace podemu {

void replace_exchanges(const Executable& executable, const Traffics& traffics,
                       std::vector<std::shared_ptr<const Schedule>>& schedules) {
  for (const Step& step : executable.steps) {
    if (!step.is_exchange()) continue;
    schedules[step.schedule_number] =
        std::make_shared<ExchangeSchedule>(traffics[step.sparse->lookup], step.sparse->stage);
  }
}

Bytes fit_exchanges(Executable& executable, const Traffics& traffics) {
  replace_exchanges(executable, traffics, executable.schedules);
  for (Step& step : executable.steps) {
    if (!step.is_exchange()) continue;
    step.schedule = executable.schedules[step.schedule_number];
    const IdTraffic& traffic = *traffics[step.sparse->lookup];
    Bytes& input = executable.buffers[step.inputs[0]].size;
    Bytes& output = executable.buffers[step.outputs[0]].size;
    if (step.sparse->stage == SparseStage::SendIds) {
      output = Bytes{sizeof(RowKey)} * (traffic.ids.most_served() + 1);
      continue;
    }
    const bool is_answer = step.sparse->stage == SparseStage::SendVectors;
    (is_answer ? input : output) = Bytes{sizeof(float)} * traffic.floats.most_served();
    (is_answer ? output : input) = Bytes{sizeof(float)} * traffic.floats.most_asked();
  }
  return assign_offsets(executable.buffers, Buffer::Home::Varying,
                        round_up(executable.arena_size.count, kBufferAlignment));
}

}  // namespace podemu
