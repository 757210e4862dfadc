#include "chip/gpu/gpu_copies.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"

namespace podemu {

using enum Gpu::Queue;

GpuCopies::~GpuCopies() {
  try {
    await_all();
    while (!copies_.empty()) drop(copies_.begin()->second.array.bytes);
  } catch (const std::exception&) {
    // A GPU that has failed has stopped too, and the job has said so.
  }
  for (const auto& [host, seen_at] : pins_) {
    if (seen_at != nullptr) gpu_.device().unpin(host);
  }
}

GpuCopies::Copy* GpuCopies::find(const std::byte* data) {
  const auto found = copies_.find(data);
  return found == copies_.end() ? nullptr : &found->second;
}

// Nothing is evicted for it. Each copy has a use ahead, and programs go round in a cycle, in which
// the least recently used is the next to be needed.
GpuCopies::Copy* GpuCopies::make(const HostArray& array, Gpu::Queue queue) {
  std::byte* data = gpu_.allocate(array.bytes.size, queue);
  if (data == nullptr) return nullptr;
  return &(copies_[array.bytes.data] = {array, data, {}, array.bytes.size});
}

void GpuCopies::drop(HostRange bytes) {
  auto next = copies_.lower_bound(bytes.data);
  if (next != copies_.begin() && std::prev(next)->second.array.bytes.overlaps(bytes)) --next;
  for (; next != copies_.end() && next->first < bytes.end(); next = copies_.erase(next)) {
    const Copy& copy = next->second;
    // Downloads follow the products anyway, so this holds nothing up.
    Gpu& device = gpu_.device();
    if (copy.last_upload) device.follow(Download, copy.last_upload);
    device.follow(Download, device.mark(Compute));
    gpu_.release(copy.data, copy.array.bytes.size, Download);
  }
}

std::byte* GpuCopies::pinned(const HostArray& array) {
  const HostRange& allocation = array.allocation;
  if (allocation.size < gpu_.limits().smallest_pinned) return nullptr;
  const auto [pin, is_new] = pins_.try_emplace(allocation.data);
  if (is_new) pin->second = gpu_.device().pin(allocation.data, allocation.size);
  return pin->second == nullptr ? nullptr : pin->second + (array.bytes.data - allocation.data);
}

void GpuCopies::before_free(HostRange allocation) {
  before_write(allocation);
  const auto pin = pins_.extract(allocation.data);
  if (pin && pin.mapped() != nullptr) gpu_.device().unpin(allocation.data);
}

void GpuCopies::upload(Copy& copy, Bytes front) {
  if (front <= copy.on_gpu) return;
  const HostRange part{copy.array.bytes.data + copy.on_gpu.count, front - copy.on_gpu};
  pinned(copy.array);
  await_arrival(part);
  gpu_.device().upload(copy.data + copy.on_gpu.count, part.data, part.size);
  copy.on_gpu = front;
  copy.last_upload = gpu_.device().mark(Upload);
  transfers_.push_back({part, false, copy.last_upload});
  gpu_.count({.uploaded = part.size});
}

void GpuCopies::send_ahead(const HostArray& array, Bytes front) {
  Copy* copy = find(array.bytes.data);
  if (copy == nullptr && front.count > 0) copy = make(array, Upload);
  if (copy != nullptr) upload(*copy, front);
}

void GpuCopies::round(Copy& copy, Bytes front) {
  if (front <= copy.rounded) return;
  const bool is_bf16 = copy.array.type == DType::BF16;
  std::byte* part = copy.data + copy.rounded.count;
  const Bytes size = front - std::exchange(copy.rounded, front);
  gpu_.device().copy({.from = part,
                      .from_bf16 = is_bf16,
                      .elements = Walk::plain(size.count / width(copy.array.type), 1),
                      .to = part,
                      .to_bf16 = is_bf16});
}

void GpuCopies::fetch(HostRange bytes) {
  Copy* copy = find(bytes.data);
  if (copy == nullptr || bytes.size <= copy->on_host) return;
  Gpu& device = gpu_.device();
  pinned(copy->array);
  round(*copy, bytes.size);
  device.follow(Download, device.mark(Compute));
  gpu_.count({.downloaded = bytes.size - copy->on_host});
  while (copy->on_host < bytes.size) {
    const HostRange piece{bytes.data + copy->on_host.count,
                          std::min(gpu_.limits().piece, bytes.size - copy->on_host)};
    device.download(piece.data, copy->data + copy->on_host.count, piece.size);
    transfers_.push_back({piece, true, device.mark(Download)});
    copy->on_host += piece.size;
  }
}

void GpuCopies::await(HostRange bytes, bool for_readers_too) {
  std::erase_if(transfers_, [&](const Transfer& transfer) {
    const bool is_in_the_way =
        (for_readers_too || transfer.writes_host) && transfer.bytes.overlaps(bytes);
    if (is_in_the_way) gpu_.wait(transfer.done);
    return is_in_the_way;
  });
}

void GpuCopies::await_all() {
  if (last_product_) gpu_.wait(std::exchange(last_product_, nullptr));
  for (const Transfer& transfer : std::exchange(transfers_, {})) gpu_.wait(transfer.done);
}

GpuCopies::Place GpuCopies::operand(const HostArray& array) {
  send_ahead(array, array.bytes.size);
  Copy* copy = find(array.bytes.data);
  if (copy == nullptr) return stream(array, false);
  check(copy->array.bytes.size == array.bytes.size, "each write to a chip's memory is announced");
  if (copy->last_upload) gpu_.device().follow(Compute, std::exchange(copy->last_upload, nullptr));
  round(*copy, array.bytes.size);
  return {copy->data, true};
}

GpuCopies::Place GpuCopies::result(const HostArray& array) {
  // What is still being read from there is dead, but has to reach the GPU whole first.
  for (const Transfer& transfer : transfers_) {
    if (transfer.bytes.overlaps(array.bytes)) gpu_.device().follow(Compute, transfer.done);
  }
  Copy* copy = find(array.bytes.data);
  if (copy == nullptr || copy->array.bytes.size != array.bytes.size) {
    drop(array.bytes);
    copy = make(array, Compute);
  }
  if (copy == nullptr) return stream(array, true);
  *copy = {.array = array, .data = copy->data, .on_gpu = array.bytes.size};
  return {copy->data, true};
}

GpuCopies::Place GpuCopies::stream(const HostArray& array, bool is_result) {
  gpu_.count({.streamed_arrays = 1});
  std::byte* seen_at = pinned(array);
  await(array.bytes, is_result);
  if (seen_at != nullptr) {
    streamed_.push_back({array.bytes, is_result});
    return {seen_at, false};
  }
  // At that size it has pages of its own.
  HostBuffer memory(std::max(array.bytes.size, GpuLimits().smallest_pinned));
  seen_at = gpu_.device().pin(memory.data(), memory.size());
  if (seen_at == nullptr) {
    throw JobFailure(
        "the GPU is full, and the host would not pin {} to stream from; use a smaller job",
        to_string(memory.size()));
  }
  if (!is_result) std::copy_n(array.bytes.data, array.bytes.size.count, memory.data());
  stand_ins_.push_back({array.bytes, is_result, std::move(memory)});
  return {seen_at, false};
}

void GpuCopies::end_product() {
  gpu_.count({.products = 1});
  last_product_ = gpu_.device().mark(Compute);
  for (const Transfer& transfer : std::exchange(streamed_, {}))
    transfers_.push_back({transfer.bytes, transfer.writes_host, last_product_});
  for (const StandIn& stand_in : std::exchange(stand_ins_, {})) {
    gpu_.wait(last_product_);
    if (stand_in.is_result)
      std::copy_n(stand_in.memory.data(), stand_in.bytes.size.count, stand_in.bytes.data);
    gpu_.device().unpin(stand_in.memory.data());
  }
}

}  // namespace podemu
