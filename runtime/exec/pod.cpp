#include "runtime/exec/pod.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "ici/routing/route_cache.h"

namespace podemu {

Pod::Pod(World& world, const Topology& topology, std::chrono::milliseconds patience)
    : world_(world),
      topology_(topology),
      placement_{topology.chips(), world.processes()},
      own_(world, patience) {
  check(world.processes() <= topology.chips(), "every process has a chip");
  for (const Reply& reply : ask_all(command::Start{topology})) {
    if (reply.host) hosts_.push_back(*reply.host);
  }
}

void Pod::rewire(const Topology& topology) {
  if (topology.chips() != placement_.chips)
    throw BadInput("slice {} does not have {}", topology.name(), counted(placement_.chips, "chip"));
  topology_ = topology;
  programs_ = 0;
  shapes_.clear();
  healthy_.reset();
  loaded_.clear();
  ask_all(command::Start{topology});
}

Pod::~Pod() { ask_all(command::Quit{}); }

std::vector<Reply> Pod::ask_all(const Command& command) {
  const std::string bytes = world_.processes() > 1 ? encode(command) : "";
  for (int process = 1; process < world_.processes(); ++process)
    world_.send({process, Channel::Command, bytes});
  own_.watchdog().set_waiting(true);
  std::vector<Reply> replies(world_.processes());
  try {
    replies[0] = own_.perform(command);
  } catch (const std::exception& error) {
    own_.set_pause_check({});
    // The others are in the middle of this command, and would never reach the next.
    if (world_.processes() > 1) abandon_job(error.what());
    throw;
  }
  for (int answered = 1; answered < world_.processes(); ++answered) {
    Message message = own_.next_message();
    replies[message.process] = decode_reply(std::move(message.bytes));
  }
  own_.watchdog().set_waiting(false);
  return replies;
}

Reply Pod::ask(int process, const Command& command) {
  if (process == 0) return own_.perform(command);
  world_.send({process, Channel::Command, encode(command)});
  return decode_reply(own_.next_message().bytes);
}

const Shape& Pod::shape_of(Handle handle) const {
  const auto found = shapes_.find(handle);
  if (found == shapes_.end()) throw BadInput("buffer {} was freed, or never made", handle.id);
  return found->second;
}

Handle Pod::new_handle(const Shape& shape) {
  const Handle handle{++handles_};
  shapes_[handle] = shape;
  return handle;
}

int Pod::load(const Program& program, Precision precision) {
  ask_all(command::Load{prepare(program, topology_), precision});
  return programs_++;
}

Handle Pod::put(const std::vector<Tensor>& values) {
  const auto is_sound = [&](const Tensor& value) {
    return value.shape == values[0].shape && std::ssize(value.data) == value.shape.bytes().count;
  };
  if (std::ssize(values) != placement_.chips || !std::ranges::all_of(values, is_sound)) {
    throw BadInput("put needs {}, one for each chip, all of one shape",
                   counted(placement_.chips, "tensor"));
  }
  const Handle handle = new_handle(values[0].shape);
  for (int process = 0; process < world_.processes(); ++process) {
    const auto first = values.begin() + placement_.first_chip(process);
    ask(process, command::Put{handle,
                              {placement_.first_chip(process)},
                              {first, first + placement_.chips_of(process)}});
  }
  return handle;
}

Handle Pod::put_zeros(const Shape& shape) {
  const Handle handle = new_handle(shape);
  ask_all(command::PutZeros{handle, shape});
  return handle;
}

Tensor Pod::get(Handle handle, ChipId chip) {
  shape_of(handle);
  if (chip.value < 0 || chip.value >= placement_.chips) {
    throw BadInput("there is no chip {}; the slice has {}", chip.value, placement_.chips);
  }
  return ask(placement_.process_of(chip), command::Get{handle, chip}).value;
}

void Pod::copy(Handle handle, ChipId from, ChipId to) {
  ask(placement_.process_of(to), command::Put{handle, to, {get(handle, from)}});
}

std::vector<FileSum> Pod::save(const command::Save& order) {
  std::vector<FileSum> files;
  for (const Reply& reply : ask_all(order)) {
    if (!reply.file_error.empty()) throw JobFailure("{}", reply.file_error);
    if (reply.file) files.push_back(*reply.file);
  }
  return files;
}

void Pod::free(Handle handle) {
  shape_of(handle);
  shapes_.erase(handle);
  ask_all(command::Free{handle});
}

std::vector<Handle> Pod::execute(int program, const std::vector<Handle>& arguments,
                                 const Grant& grant, const std::vector<Handle>& reuse,
                                 const Regrant& regrant) {
  if (program < 0 || program >= programs_) throw BadInput("program {} was never loaded", program);
  const Executable& executable = own_.executable(program);
  if (arguments.size() != executable.parameters.size()) {
    throw BadInput("the program takes {}, not {}",
                   counted(std::ssize(executable.parameters), "argument"), arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (shape_of(arguments[i]) != executable.parameters[i]) {
      throw BadInput("argument {} is {}, and the program takes {}", i,
                     to_string(shape_of(arguments[i])), to_string(executable.parameters[i]));
    }
  }
  std::vector<Handle> results;
  results.reserve(executable.results.size());
  for (size_t i = 0; i < executable.results.size(); ++i) {
    const std::optional<int> parameter = executable.replaced_parameters[i];
    const bool reused =
        !parameter && i < reuse.size() && shape_of(reuse[i]) == executable.results[i];
    results.push_back(parameter ? arguments[*parameter]
                                : (reused ? reuse[i] : new_handle(executable.results[i])));
    if (std::ranges::count(arguments, results.back()) > (parameter ? 1 : 0)) {
      throw BadInput("buffer {} would be written while the program still reads it; pass a copy",
                     results.back().id);
    }
  }
  if (!executable.schedules.empty()) load_tables(grant);
  const int64_t all = std::ssize(executable.steps);
  std::optional<int64_t> paused =
      run_until_pause(command::Execute{program, arguments, results, grant.itineraries}, regrant);
  while (paused) {
    ask_all(command::Continue{*paused});
    const Grant* rest = *paused < all ? regrant.give(*paused) : nullptr;
    if (rest == nullptr) break;
    if (!executable.schedules.empty()) load_tables(*rest);
    paused = run_until_pause(command::Continue{all, rest->itineraries}, regrant);
  }
  return results;
}

// If the chips were paused, gives the number of steps that all must do to catch up.
std::optional<int64_t> Pod::run_until_pause(const Command& command, const Regrant& regrant) {
  bool has_paused = false;
  if (regrant.is_wanted) own_.set_pause_check([&] { return has_paused = regrant.is_wanted(); });
  const std::vector<Reply> replies = ask_all(command);
  own_.set_pause_check({});
  if (!has_paused) return std::nullopt;
  return std::ranges::max_element(replies, {}, &Reply::steps_begun)->steps_begun;
}

void Pod::load_tables(const Grant& grant) {
  if (grant.states.empty() && !healthy_) {
    healthy_ = std::make_shared<Tables>(Tables{tpu_routes(topology_)});
    healthy_->require_no_deadlock();
  }
  const auto states = grant.states.empty() ? std::vector{healthy_} : grant.states;
  if (std::exchange(loaded_, states) != states) ask_all(command::LoadTables{states});
}

std::vector<uint64_t> Pod::hashes(const std::vector<Handle>& handles) {
  for (const Handle handle : handles) shape_of(handle);
  std::vector<uint64_t> hashes;
  for (const Reply& reply : ask_all(command::Hash{handles}))
    hashes.insert(hashes.end(), reply.hashes.begin(), reply.hashes.end());
  return hashes;
}

std::string Pod::digest(const std::vector<Handle>& handles) {
  const std::vector<uint64_t> all = hashes(handles);
  return fmt::format("{:016x}", XXH3_64bits(all.data(), all.size() * sizeof(uint64_t)));
}

PodUsage Pod::usage() {
  const std::vector<Reply> replies = ask_all(command::Measure{});
  PodUsage usage{replies[0].traffic, replies[0].cpu};
  for (const Reply& reply : std::span(replies).subspan(1)) {
    usage.traffic.links.add(reply.traffic.links);
    for (int chip = 0; chip < placement_.chips; ++chip)
      usage.traffic.relayed[chip] += reply.traffic.relayed[chip];
    usage.cpu.total_seconds += reply.cpu.total_seconds;
    usage.cpu.matrix_seconds += reply.cpu.matrix_seconds;
  }
  return usage;
}

}  // namespace podemu
