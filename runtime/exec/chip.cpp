#include "runtime/exec/chip.h"

#include <xxhash.h>

#include <algorithm>

#include "base/errors.h"

namespace podemu {

Chip::Held& Chip::hold(Handle handle, const Shape& shape) {
  Held& held = held_[handle];
  held.shape = shape;
  if (shape.type != DType::Tables) {
    held.memory.at_least(shape.bytes());
  } else if (!held.tables) {
    held.tables = std::make_unique<RowStore>();
  }
  return held;
}

void Chip::put(Handle handle, const Tensor& value) {
  const Held& held = hold(handle, value.shape);
  if (held.tables) {
    *held.tables = RowStore::from_bytes(value.data);
  } else {
    std::copy(value.data.begin(), value.data.end(), held.data());
  }
}

void Chip::put_zeros(Handle handle, const Shape& shape) { hold(handle, shape).fill({}); }

Tensor Chip::get(Handle handle) const {
  const Held& held = held_.at(handle);
  if (held.tables) return {held.shape, held.tables->to_bytes()};
  return {held.shape, {held.data(), held.data() + held.shape.bytes().count}};
}

void Chip::Held::fill(std::byte value) const {
  if (tables) {
    *tables = RowStore();
  } else {
    std::fill_n(data(), shape.bytes().count, value);
  }
}

// With NaNs, so that a recovery which forgets a buffer cannot go unnoticed.
void Chip::wipe() {
  for (const auto& [handle, held] : held_) held.fill(std::byte{0xff});
}

uint64_t Chip::hash(const std::vector<Handle>& handles) const {
  uint64_t hash = 0;
  for (const Handle handle : handles) {
    const Held& held = held_.at(handle);
    const uint64_t of_rows = held.tables ? held.tables->hash() : 0;
    hash = held.tables ? XXH3_64bits_withSeed(&of_rows, sizeof of_rows, hash)
                       : XXH3_64bits_withSeed(held.data(), held.shape.bytes().count, hash);
  }
  return hash;
}

void Chip::make_room(const Executable& executable) {
  std::fill_n(scratch_.at_least(executable.scratch_size), executable.scratch_size.count,
              std::byte{});
  std::fill_n(transport_.arena(id_), executable.arena_size.count, std::byte{});
}

void Chip::begin(const Executable& executable, const command::Execute& order,
                 const std::vector<std::vector<Carriage>>& states) {
  arguments_.clear();
  for (const Handle handle : order.arguments) arguments_.push_back(data(handle));
  results_.clear();
  for (size_t i = 0; i < order.results.size(); ++i)
    results_.push_back(hold(order.results[i], executable.results[i]).data());

  executable_ = &executable;
  itineraries_ = &order.itineraries;
  states_ = &states;
  next_step_ = 0;
}

std::byte* Chip::address(int buffer) {
  const Buffer& place = executable_->buffers[buffer];
  switch (place.home) {
    case Buffer::Home::Parameter:
      return arguments_[place.place];
    case Buffer::Home::Result:
      return results_[place.place];
    case Buffer::Home::Constant:  // The buffer plan never makes one an output.
      return const_cast<std::byte*>(executable_->constants[place.place].data.data());
    case Buffer::Home::PartitionId:
      return reinterpret_cast<std::byte*>(&id_.value);
    case Buffer::Home::Scratch:
      return scratch_.data() + place.place;
    case Buffer::Home::Arena:
    case Buffer::Home::Varying:
      return transport_.arena(id_) + place.place;
  }
  bug("a buffer has a home");
}

bool Chip::resume(Workers& workers, const std::atomic<bool>& is_pausing) {
  if (!last_step_) return false;
  for (const int64_t end = *last_step_; next_step_ < end; ++next_step_) {
    if (is_pausing.load(std::memory_order_relaxed)) return false;
    const Step& step = executable_->steps[next_step_];
    if (step.kernel) {
      run_kernel(step, workers);
    } else if (step.communicates() && !run_collective(step)) {
      return false;
    }
  }
  last_step_.reset();
  return true;
}

void Chip::run_kernel(const Step& step, Workers& workers) {
  operands_.clear();
  for (const int buffer : step.inputs) operands_.push_back(address(buffer));
  for (const int buffer : step.outputs) operands_.push_back(address(buffer));
  const std::span<std::byte* const> operands = operands_;
  step.kernel->run(operands.first(step.inputs.size()), operands.last(step.outputs.size()), workers);
}

bool Chip::run_collective(const Step& step) {
  const std::vector<Buffer>& buffers = executable_->buffers;
  const auto copy = [&](int from, int to) {
    if (from != to) std::copy_n(address(from), buffers[from].size.count, address(to));
  };
  if (!collective_) {
    static const Itinerary kUndisturbed;
    const auto itinerary = itineraries_->find(static_cast<int>(next_step_));
    copy(step.inputs[0], step.arena_input);
    collective_.emplace(
        transport_, id_, *step.schedule,
        ArenaOffsets{{buffers[step.arena_input].place, buffers[step.arena_output].place,
                      buffers[step.arena_work].place},
                     buffers[step.arena_output].size.count},
        itinerary == itineraries_->end() ? kUndisturbed : itinerary->second,
        (*states_)[step.schedule_number], step.uses_links());
  }
  if (!collective_->resume()) return false;
  collective_.reset();
  copy(step.arena_output, step.outputs[0]);
  return true;
}

}  // namespace podemu
