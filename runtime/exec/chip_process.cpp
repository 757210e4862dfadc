#include "runtime/exec/chip_process.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <future>

#include "base/errors.h"
#include "chip/host_cpu.h"
#include "chip/mxu/host_gemm.h"

namespace podemu {

using namespace std::chrono_literals;

constexpr auto kLongProgram = 30ms;
constexpr auto kPauseCheckInterval = 5ms;

struct ChipProcess::Slice {
  struct Seat {
    Seat(ChipId number, Transport& transport) : id(number), chip(number, transport) {}

    ChipId id;
    Chip chip;
    std::mutex running;
  };

  Slice(World& world, Topology wiring, int threads)
      : topology(std::move(wiring)), transport(world, topology), cursors(threads) {
    const Placement& placement = transport.placement();
    for (int i = 0; i < placement.chips_of(world.process()); ++i) {
      seats.emplace_back(ChipId{placement.first_chip(world.process()) + i}, transport);
    }
    for (int thread = 0; thread < threads; ++thread)
      cursors[thread] = seats.size() * thread / threads;
  }

  Topology topology;
  Transport transport;
  std::deque<Seat> seats;
  std::vector<size_t> cursors;  // Where each thread looks for a chip next.
  std::vector<std::shared_ptr<const Tables>> states;
  command::Execute execution;                    // The last.
  std::vector<std::vector<Carriage>> carriages;  // Its states, by schedule.
};

ChipProcess::ChipProcess(World& world, std::chrono::milliseconds patience)
    : world_(world),
      doorbell_(*world.doorbell(world.process())),
      watchdog_(world, patience,
                {[this] { return pulse(); }, [this](int process) { return describe(process); }}) {
  limit_instruction_set(
      static_cast<InstructionSet>(world.minimum(static_cast<int>(best_instruction_set()))));
  if (std::getenv("PODEMU_PROFILE") != nullptr) start_gemm_timer();
}

ChipProcess::~ChipProcess() = default;

Reply ChipProcess::perform(const Command& command) {
  has_advanced_ = true;
  if (world_.process() == 0) is_pausing_ = false;
  return std::visit([this](const auto& order) { return this->run(order); }, command);
}

Reply ChipProcess::run(const command::Start& order) {
  const CoreShare share = CoreShare::among(static_cast<int>(world_.neighbours().size()));
  pool_.reset();
  programs_.clear();
  slice_ = std::make_unique<Slice>(world_, order.topology, share.threads);
  pool_ = std::make_unique<WorkerPool>(
      share, doorbell_,
      WorkerPool::Duties{[this](int thread) { return resume_a_chip(thread); },
                         [this] { exchange_messages(); }});
  if (world_.process() != world_.neighbours().front()) return {};
  int64_t chips = 0;
  for (const int neighbour : world_.neighbours())
    chips += slice_->transport.placement().chips_of(neighbour);
  return {.host = HostShare::here(chips, std::ssize(world_.neighbours()), true)};
}

Reply ChipProcess::run(const command::Load& order) {
  const Executable& executable =
      programs_.emplace_back(compile(order.program, slice_->topology, order.precision));
  slice_->transport.reserve(executable.arena_size);
  for_each_chip([&](Chip& chip, int64_t /*number*/) { chip.make_room(executable); });
  for (const Step& step : executable.steps) {
    if (step.kernel) step.kernel->prepare();
    exchange_messages();
  }
  return {};
}

Reply ChipProcess::run(const command::PutZeros& order) {
  for_each_chip([&](Chip& chip, int64_t /*number*/) { chip.put_zeros(order.handle, order.shape); });
  return {};
}

Reply ChipProcess::run(const command::Put& order) {
  for (size_t i = 0; i < order.values.size(); ++i)
    own_chip({order.first.value + static_cast<int>(i)})->put(order.handle, order.values[i]);
  return {};
}

Reply ChipProcess::run(const command::LoadTables& order) {
  slice_->states = order.states;
  return {};
}

Reply ChipProcess::run(const command::Execute& order) {
  const Executable& program = executable(order.program);
  slice_->execution = order;
  for (Slice::Seat& seat : slice_->seats)
    seat.chip.begin(program, slice_->execution, slice_->carriages);
  return run(command::Continue{std::ssize(program.steps), order.itineraries});
}

Reply ChipProcess::run(const command::Continue& order) {
  if (order.itineraries) {
    slice_->execution.itineraries = *order.itineraries;
    slice_->carriages.resize(executable(slice_->execution.program).schedules.size());
    for (int schedule = 0; schedule < std::ssize(slice_->carriages); ++schedule) {
      slice_->carriages[schedule].clear();
      for (const auto& tables : slice_->states)
        slice_->carriages[schedule].push_back(tables->carriage(schedule));
    }
  }
  for (Slice::Seat& seat : slice_->seats) seat.chip.allow_steps(order.steps);
  unfinished_chips_ = static_cast<int>(slice_->seats.size());
  for (const Slice::Seat& seat : slice_->seats) slice_->transport.wake(seat.id);
  // Chips may have been woken before their work came, and are then not announced again.
  doorbell_.ring();
  serve_until([this] { return (unfinished_chips_ == 0 || is_pausing_) && running_chips_ == 0; });
  unfinished_chips_ = 0;
  Reply reply;
  for (const Slice::Seat& seat : slice_->seats)
    reply.steps_begun = std::max(reply.steps_begun, seat.chip.steps_begun());
  return reply;
}

Reply ChipProcess::run(const command::Get& order) {
  return {.value = own_chip(order.chip)->get(order.handle)};
}

Reply ChipProcess::run(const command::Free& order) {
  for (Slice::Seat& seat : slice_->seats) seat.chip.free(order.handle);
  return {};
}

Reply ChipProcess::run(const command::Hash& order) {
  Reply reply{.hashes = std::vector<uint64_t>(slice_->seats.size())};
  for_each_chip(
      [&](Chip& chip, int64_t number) { reply.hashes[number] = chip.hash(order.handles); });
  return reply;
}

Reply ChipProcess::run(const command::Save& order) {
  Reply reply;
  idle_during([&] {
    std::vector<Block> blocks;
    for (const StateArray& array : order.arrays) {
      const auto sources = array.sources(slice_->topology.chips());
      for (const Slice::Seat& seat : slice_->seats) {
        if (sources[seat.id.value] != seat.id) continue;
        blocks.push_back({array.sharding.name, array.origin(seat.id), array.shard,
                          seat.chip.data(order.state[array.parameter])});
      }
    }
    const std::string name = fmt::format("shard-{:04}.safetensors", world_.process());
    try {
      if (!blocks.empty())
        reply.file = write_blocks(std::filesystem::path(order.folder) / name, blocks);
    } catch (const std::system_error& error) {
      reply.file_error = error.what();
    }
  });
  return reply;
}

Reply ChipProcess::run(const command::Restore& order) {
  std::optional<BlockReader> reader;
  idle_during([&] { reader.emplace(order.place.folder, order.files); });
  for_each_chip([&](Chip& chip, int64_t number) {
    for (const StateArray& array : order.place.arrays) {
      reader->read(array.sharding.name, array.origin(slice_->seats[number].id), array.shard,
                   chip.data(order.place.state[array.parameter]));
    }
  });
  return {};
}

Reply ChipProcess::run(const command::Wipe& order) {
  for (const ChipId id : order.chips) {
    if (Chip* chip = own_chip(id)) chip->wipe();
  }
  return {};
}

Chip* ChipProcess::own_chip(ChipId chip) const {
  const int seat = chip.value - slice_->seats.front().id.value;
  return seat >= 0 && seat < std::ssize(slice_->seats) ? &slice_->seats[seat].chip : nullptr;
}

Reply ChipProcess::run(const command::Measure& /*order*/) {
  return {.traffic = slice_->transport.traffic(),
          .cpu = {static_cast<double>(std::clock()) / CLOCKS_PER_SEC, gemm_cpu_seconds()}};
}

void ChipProcess::for_each_chip(const std::function<void(Chip& chip, int64_t number)>& task) {
  pool_->parallel_for(std::ssize(slice_->seats), [&](int64_t number) {
    task(slice_->seats[number].chip, number);
    has_advanced_ = true;
  });
}

// Chips, and the arenas that hold their wake-up flags, are touched only while a program runs.
bool ChipProcess::resume_a_chip(int thread) {
  if (unfinished_chips_ == 0 || is_pausing_) return false;
  ++running_chips_;
  bool resumed = false;
  size_t& cursor = slice_->cursors[thread];
  for (size_t tried = 0;
       !resumed && !is_pausing_ && unfinished_chips_ > 0 && tried < slice_->seats.size(); ++tried) {
    Slice::Seat& seat = slice_->seats[cursor];
    cursor = (cursor + 1) % slice_->seats.size();
    if (!slice_->transport.is_awake(seat.id)) continue;
    const std::unique_lock lock(seat.running, std::try_to_lock);
    resumed = lock.owns_lock();
    if (resumed && slice_->transport.take_wake_up(seat.id) && seat.chip.resume(*pool_, is_pausing_))
      --unfinished_chips_;
  }
  if (resumed) has_advanced_ = true;
  if (--running_chips_ == 0 && (unfinished_chips_ == 0 || is_pausing_)) doorbell_.ring();
  return resumed;
}

bool ChipProcess::exchange_messages() {
  bool exchanged = false;
  while (std::optional<Message> message = world_.receive()) {
    exchanged = exchanged || message->channel != Channel::Heartbeat;
    if (message->channel == Channel::Packet) {
      has_advanced_ = true;
      slice_->transport.accept(std::move(message->bytes));
    } else if (message->channel == Channel::Heartbeat) {
      watchdog_.hear(*message);
    } else if (message->channel == Channel::Pause) {
      is_pausing_ = true;
    } else {
      // A pause is meant for the command before it.
      if (message->channel == Channel::Command) is_pausing_ = false;
      inbox_.push_back(std::move(*message));
    }
  }
  watchdog_.tick();
  check_for_pause();
  return (slice_ && slice_->transport.flush()) || exchanged;
}

void ChipProcess::set_pause_check(std::function<bool()> is_wanted) {
  is_pause_wanted_ = std::move(is_wanted);
  next_pause_check_ = Clock::now() + kLongProgram;
}

void ChipProcess::check_for_pause() {
  if (!is_pause_wanted_ || unfinished_chips_ == 0 || is_pausing_ ||
      Clock::now() < next_pause_check_)
    return;
  next_pause_check_ = Clock::now() + kPauseCheckInterval;
  if (!is_pause_wanted_()) return;
  is_pausing_ = true;
  for (int process = 1; process < world_.processes(); ++process)
    world_.send({process, Channel::Pause});
}

void ChipProcess::serve_until(const std::function<bool()>& is_over, Clock::time_point end) {
  for (Clock::time_point idle_since = Clock::now();;) {
    const uint32_t seen = doorbell_.rings();
    const bool exchanged = exchange_messages();
    if (is_over()) return;
    const bool worked = (pool_ && pool_->work_once()) || exchanged;
    const Clock::time_point now = Clock::now();
    if (now >= end) return;
    if (worked) {
      idle_since = now;
      continue;
    }
    auto timeout = std::min({end - now, watchdog_.tick(), world_.time_to_next_poll()});
    if (is_pause_wanted_) timeout = std::min<Clock::duration>(timeout, kPauseCheckInterval);
    if (timeout == 0ns) {
      std::this_thread::yield();
    } else if (pool_ && now - idle_since < 1ms) {
      pool_->sleep(seen, timeout);
    } else {
      doorbell_.wait(seen, timeout);
    }
  }
}

Message ChipProcess::next_message() {
  serve_until([this] { return !inbox_.empty(); });
  Message message = std::move(inbox_.front());
  inbox_.pop_front();
  return message;
}

void ChipProcess::idle_until(Clock::time_point end) {
  serve_until([] { return false; }, end);
}

void ChipProcess::idle_during(const std::function<void()>& work) {
  if (world_.processes() == 1) return work();
  std::future<void> done = std::async(std::launch::async, work);
  while (done.wait_for(20ms) != std::future_status::ready) {
    has_advanced_ = true;
    idle_until(Clock::now());
  }
  done.get();
}

Watchdog::Pulse ChipProcess::pulse() {
  Watchdog::Pulse pulse{has_advanced_.exchange(false) || running_chips_ > 0};
  for (size_t i = 0; unfinished_chips_ > 0 && pulse.waiting.empty() && i < slice_->seats.size();
       ++i) {
    const ChipId chip = slice_->seats[i].id;
    if (const std::optional<ChipId> awaited = slice_->transport.awaited_by(chip)) {
      pulse.waiting = fmt::format("chip {} waits for chip {}", slice_->topology.describe(chip),
                                  slice_->topology.describe(*awaited));
    }
  }
  return pulse;
}

std::string ChipProcess::describe(int process) const {
  if (!slice_) return fmt::format("process {}", process);
  const Placement& placement = slice_->transport.placement();
  const int first = placement.first_chip(process);
  const int last = placement.first_chip(process + 1) - 1;
  const Topology& topology = slice_->topology;
  if (first == last)
    return fmt::format("process {} (chip {})", process, topology.describe(ChipId{first}));
  return fmt::format("process {} (chips {} to {})", process, topology.describe(ChipId{first}),
                     topology.describe(ChipId{last}));
}

void serve_chips(World& world, std::chrono::milliseconds patience) {
  ChipProcess process(world, patience);
  try {
    for (bool quit = false; !quit;) {
      const Command command = decode_command(process.next_message().bytes);
      quit = std::holds_alternative<command::Quit>(command);
      world.send({0, Channel::Reply, encode(process.perform(command))});
    }
  } catch (const std::exception& error) {
    abandon_job(error.what());
  }
}

}  // namespace podemu
