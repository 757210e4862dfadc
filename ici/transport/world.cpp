#include "ici/transport/world.h"


#include <cstdlib>

#include "base/errors.h"
#include "base/text.h"
#include "chip/host_buffer.h"
#include "ici/transport/mpi_world.h"

namespace podemu {
namespace {

class LoneWorld final : public World {
 public:
  int process() const override { return 0; }
  int processes() const override { return 1; }
  const std::vector<int>& neighbours() const override { return neighbours_; }
  Doorbell* doorbell(int /*process*/) const override { return &doorbell_; }

  void send(Message /*message*/) override { bug("a lone process sends no messages"); }
  std::optional<Message> receive() override { return std::nullopt; }
  std::chrono::nanoseconds time_to_next_poll() const override {
    return std::chrono::nanoseconds::max();
  }

  int minimum(int value) override { return value; }
  std::vector<std::byte*> allocate_arenas(Bytes size) override { return {arena_.at_least(size)}; }

 private:
  mutable Doorbell doorbell_;
  std::vector<int> neighbours_{0};
  HostBuffer arena_;
};

std::optional<int> count_in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : parse_count(value);
}

}  // namespace

LaunchRank launch_rank() {
  // Open MPI's variables come first, since mpirun may itself run inside a Slurm step.
  if (const auto processes = count_in_environment("OMPI_COMM_WORLD_SIZE")) {
    return {count_in_environment("OMPI_COMM_WORLD_RANK").value_or(0), *processes, true};
  }
  // A Slurm step of one task is usually a shell, in which podemu is free to start its own.
  const int tasks = count_in_environment("SLURM_STEP_NUM_TASKS").value_or(1);
  return tasks > 1 ? LaunchRank{count_in_environment("SLURM_PROCID").value_or(0), tasks, true}
                   : LaunchRank{};
}

std::unique_ptr<World> join_world(std::chrono::milliseconds patience) {
  if (launch_rank().processes == 1) return std::make_unique<LoneWorld>();
  return join_mpi_world(patience);
}

}  // namespace podemu
