#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "base/errors.h"
#include "chip/mxu/host_gemm.h"
#include "runtime/exec/chip_process_slice.h"

namespace podemu {

Reply ChipProcess::perform(const Command& command) {
  has_advanced_ = true;
  if (world_.process() == 0) is_pausing_ = false;
  return std::visit([this](const auto& order) { return this->run(order); }, command);
}

Reply ChipProcess::run(const command::Start& order) {
  const auto has_chips = [&](int process) { return !order.placement.chips_of(process).empty(); };
  const CoreShare share =
      has_chips(world_.process())
          ? CoreShare::among(static_cast<int>(std::ranges::count_if(world_.rivals(), has_chips)))
          : CoreShare{};
  pool_.reset();
  programs_.clear();
  slice_ = std::make_unique<Slice>(world_, order, share.threads);
  pool_ = std::make_unique<WorkerPool>(
      share, doorbell_,
      WorkerPool::Duties{[this](int thread) { return resume_a_chip(thread); },
                         [this] { keep_in_touch(); }});
  if (world_.process() != world_.neighbours().front()) return {};
  int64_t chips = 0;
  for (const int neighbour : world_.neighbours())
    chips += std::ssize(order.placement.chips_of(neighbour));
  if (chips == 0) return {};
  return {.host =
              HostShare::here(chips, std::ranges::count_if(world_.neighbours(), has_chips), true)};
}

Reply ChipProcess::run(const command::Load& order) {
  const Executable& executable =
      programs_.emplace_back(compile(order.program, slice_->topology, order.precision));
  slice_->transport.reserve(executable.arena_size);
  for_each_chip([&](Chip& chip, int64_t /*number*/) { chip.make_room(executable); });
  for (const Step& step : executable.steps) {
    if (step.kernel && !slice_->seats.empty()) step.kernel->prepare();
    exchange_messages();
  }
  return {};
}

Reply ChipProcess::run(const command::PutZeros& order) {
  for_each_chip([&](Chip& chip, int64_t /*number*/) { chip.put_zeros(order.handle, order.shape); });
  return {};
}

Reply ChipProcess::run(const command::Put& order) {
  for (size_t chip = 0; chip < order.chips.size(); ++chip) {
    for (size_t i = 0; i < order.handles.size(); ++i)
      own_chip(order.chips[chip])->put(order.handles[i], order.values[chip][i]);
  }
  return {};
}

Reply ChipProcess::run(const command::Fit& order) {
  const Bytes needed = fit_exchanges(programs_.at(order.program), order.traffics);
  // With room to spare, since the next step's ids are much like these.
  if (needed > slice_->transport.arena_size()) slice_->transport.reserve(needed + needed / 8);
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
  Reply reply;
  for (const ChipId id : order.chips) {
    if (const Chip* chip = own_chip(id)) reply.values.push_back(chip->get(order.handle));
  }
  return reply;
}

Reply ChipProcess::run(const command::Free& order) {
  for (Slice::Seat& seat : slice_->seats) {
    for (const Handle handle : order.handles) seat.chip.free(handle);
  }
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
      if (array.tables) continue;
      for (const ChipId chip :
           array.sources_among(slice_->transport.placement().chips_of(world_.process()),
                               slice_->topology.chips())) {
        blocks.push_back({array.sharding.name, array.origin(chip), array.shard,
                          own_chip(chip)->data(order.state[array.parameter])});
      }
    }
    const auto file = [&](const std::string& kind) {
      return std::filesystem::path(order.folder) /
             fmt::format("{}-{:04}.safetensors", kind, world_.process());
    };
    try {
      if (!blocks.empty()) reply.files.push_back(write_blocks(file("shard"), blocks));
      for (const StateArray& array : order.arrays) {
        if (!array.tables) continue;
        if (const auto sum = write_table_rows(file(fmt::format("rows-{}", array.parameter)),
                                              {*array.tables, slice_->topology.chips()},
                                              own_tables(order.state[array.parameter])))
          reply.files.push_back(*sum);
      }
    } catch (const std::system_error& error) {
      reply.file_error = error.what();
    }
  });
  return reply;
}

Reply ChipProcess::run(const command::Restore& order) {
  std::optional<BlockReader> reader;
  idle_during([&] {
    reader.emplace(order.place.folder, order.files);
    for (const StateArray& array : order.place.arrays) {
      if (!array.tables || slice_->seats.empty()) continue;
      read_table_rows(*reader, {*array.tables, slice_->topology.chips()},
                      own_tables(order.place.state[array.parameter]));
    }
  });
  for_each_chip([&](Chip& chip, int64_t number) {
    for (const StateArray& array : order.place.arrays) {
      if (array.tables) continue;
      reader->read(array.sharding.name, array.origin(slice_->seats[number].id), array.shard,
                   chip.data(order.place.state[array.parameter]));
    }
  });
  return {};
}

Reply ChipProcess::run(const command::Look& order) {
  Reply reply;
  std::error_code unreadable;
  const std::filesystem::path file = order.file;
  idle_during([&] {
    reply.sees_file = std::filesystem::exists(file, unreadable) &&
                      access(file.parent_path().c_str(), R_OK | W_OK) == 0;
  });
  return reply;
}

Reply ChipProcess::run(const command::Wipe& order) {
  for (const ChipId id : order.chips) {
    if (Chip* chip = own_chip(id)) chip->wipe();
  }
  return {};
}

Chip* ChipProcess::own_chip(ChipId chip) const {
  const Placement& placement = slice_->transport.placement();
  const bool is_own = placement.process_of(chip) == world_.process();
  return is_own ? &slice_->seats[placement.seat_of(chip)].chip : nullptr;
}

StoresByChip ChipProcess::own_tables(Handle handle) const {
  StoresByChip stores;
  for (const Slice::Seat& seat : slice_->seats) stores[seat.id] = seat.chip.tables(handle);
  return stores;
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

}  // namespace podemu
