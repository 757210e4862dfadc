#include "ici/transport/world.h"

#include "base/errors.h"
#include "base/host.h"
#include "chip/host_buffer.h"
#include "ici/transport/mpi_world.h"

namespace podemu {
namespace {

class LoneWorld final : public World {
 public:
  int process() const override { return 0; }
  int processes() const override { return 1; }
  const std::vector<int>& neighbours() const override { return neighbours_; }
  const std::vector<int>& rivals() const override { return neighbours_; }
  const std::vector<int>& hosts() const override { return neighbours_; }
  std::string host_name(int /*process*/) const override { return podemu::host_name(); }
  Doorbell* doorbell(int /*process*/) const override { return &doorbell_; }

  void send(Message /*message*/) override { bug("a lone process sends no messages"); }
  void poll() override {}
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

}  // namespace

std::unique_ptr<World> join_world(std::chrono::milliseconds patience) {
  if (launch_rank().processes == 1) return std::make_unique<LoneWorld>();
  refuse_lone_copies();
  return join_mpi_world(patience);
}

}  // namespace podemu
