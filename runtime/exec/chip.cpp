#include "runtime/exec/chip.h"

#include <xxhash.h>

#include <algorithm>

#include "base/errors.h"

namespace podemu {

Chip::Chip(ChipId id, Transport& transport, SharedGpu* gpu)
    : id_(id),
      transport_(transport),
      copies_(gpu != nullptr ? std::make_unique<GpuCopies>(*gpu) : nullptr) {}

const std::byte* Chip::readable(const Held& held) const {
  if (copies_) copies_->before_read(held.bytes());
  return held.data();
}

std::byte* Chip::writable(const Held& held) const {
  if (copies_) copies_->before_write(held.bytes());
  return held.data();
}

void Chip::grow(HostBuffer& memory, Bytes size) const {
  if (copies_ && size > memory.size()) copies_->before_free({memory.data(), memory.size()});
  memory.at_least(size);
}

void Chip::free(Handle handle) {
  const auto held = held_.extract(handle);
  if (held && copies_) copies_->before_free(held.mapped().allocation());
}

void Chip::leave_arena() {
  if (copies_ && transport_.arena_size().count > 0)
    copies_->before_free({transport_.arena(id_), transport_.arena_size()});
}

Chip::Held& Chip::hold(Handle handle, const Shape& shape) {
  Held& held = held_[handle];
  held.shape = shape;
  if (shape.type != DType::Tables) {
    grow(held.memory, shape.bytes());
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
    std::copy(value.data.begin(), value.data.end(), writable(held));
  }
}

void Chip::put_zeros(Handle handle, const Shape& shape) { fill(hold(handle, shape), {}); }

Tensor Chip::get(Handle handle) const {
  const Held& held = held_.at(handle);
  if (held.tables) return {held.shape, held.tables->to_bytes()};
  const std::byte* data = readable(held);
  return {held.shape, {data, data + held.shape.bytes().count}};
}

void Chip::fill(const Held& held, std::byte value) const {
  if (held.tables) {
    *held.tables = RowStore();
  } else {
    std::fill_n(writable(held), held.shape.bytes().count, value);
  }
}

// With NaNs, so that a recovery which forgets a buffer cannot go unnoticed.
void Chip::wipe() {
  for (const auto& [handle, held] : held_) fill(held, std::byte{0xff});
}

uint64_t Chip::hash(const std::vector<Handle>& handles) const {
  uint64_t hash = 0;
  for (const Handle handle : handles) {
    const Held& held = held_.at(handle);
    const uint64_t of_rows = held.tables ? held.tables->hash() : 0;
    hash = held.tables ? XXH3_64bits_withSeed(&of_rows, sizeof of_rows, hash)
                       : XXH3_64bits_withSeed(readable(held), held.shape.bytes().count, hash);
  }
  return hash;
}

void Chip::make_room(const Executable& executable) {
  grow(scratch_, executable.scratch_size);
  for (const HostRange room : {HostRange{scratch_.data(), executable.scratch_size},
                               HostRange{transport_.arena(id_), executable.arena_size}}) {
    if (copies_) copies_->before_write(room);
    std::fill_n(room.data, room.size.count, std::byte{});
  }
}

void Chip::begin(const Executable& executable, const command::Execute& order,
                 const std::vector<std::vector<Carriage>>& states) {
  arguments_.clear();
  for (const Handle handle : order.arguments) arguments_.push_back(&held_.at(handle));
  results_.clear();
  for (size_t i = 0; i < order.results.size(); ++i)
    results_.push_back(&hold(order.results[i], executable.results[i]));

  executable_ = &executable;
  itineraries_ = &order.itineraries;
  states_ = &states;
  next_step_ = 0;
}

std::byte* Chip::address(int buffer) {
  const Buffer& place = executable_->buffers[buffer];
  switch (place.home) {
    case Buffer::Home::Parameter:
      return arguments_[place.place]->data();
    case Buffer::Home::Result:
      return results_[place.place]->data();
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
    if (step.kernel && copies_) {
      step.gpu->product ? run_on_gpu(step) : run_beside_gpu(step, workers);
    } else if (step.kernel) {
      run_kernel(step, workers);
    } else if (step.communicates() && !run_collective(step)) {
      return false;
    }
  }
  if (copies_) copies_->await_all();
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
    if (copies_) claim_for_collective(step);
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
  if (copies_) send_ahead(step);
  return true;
}

}  // namespace podemu
