#include "runtime/exec/pod.h"

#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "ici/routing/route_cache.h"

namespace podemu {
namespace {

// Tables hold as many bytes as they have rows that were updated.
bool fits(const Tensor& value, const Shape& shape) {
  return value.shape == shape &&
         (shape.type == DType::Tables || std::ssize(value.data) == shape.bytes().count);
}

}  // namespace

Pod::Pod(World& world, const Topology& topology, std::chrono::milliseconds patience,
         const PodLayout& layout)
    : world_(world),
      topology_(topology),
      lead_has_chips_(layout.lead_has_chips),
      own_(world, patience, lead_has_chips_) {
  for (const Reply& reply : start(layout.traffic)) {
    if (reply.host) hosts_.push_back(*reply.host);
  }
}

std::vector<Reply> Pod::start(const LinkBytes& traffic) {
  std::vector<int> hosts = world_.hosts();
  if (!lead_has_chips_) hosts[0] = Placement::kNoChips;
  placement_ = Placement(topology_, hosts, traffic);
  return ask_all(command::Start{topology_, placement_});
}

void Pod::rewire(const Topology& topology, const LinkBytes& traffic) {
  if (topology.chips() != topology_.chips())
    throw BadInput("slice {} does not have {}", topology.name(),
                   counted(topology_.chips(), "chip"));
  topology_ = topology;
  programs_ = 0;
  shapes_.clear();
  healthy_.reset();
  loaded_.clear();
  start(traffic);
}

Pod::~Pod() { ask_all(command::Quit{}); }

std::vector<Reply> Pod::ask_all(const Command& command) {
  std::vector<int> all(world_.processes());
  std::iota(all.begin(), all.end(), 0);
  return ask(all, command);
}

std::vector<Reply> Pod::ask(const std::vector<int>& processes, const Command& command) {
  return ask_each(processes, [&](int /*process*/) -> const Command& { return command; });
}

std::vector<Reply> Pod::ask_each(const std::vector<int>& processes,
                                 const std::function<const Command&(int process)>& command_for) {
  const int64_t others = std::ssize(processes) - std::ranges::count(processes, 0);
  const Command* encoded = nullptr;
  std::string bytes;
  for (const int process : processes) {
    if (process == 0) continue;
    const Command& command = command_for(process);
    if (std::exchange(encoded, &command) != &command) bytes = encode(command);
    world_.send({process, Channel::Command, bytes});
  }
  own_.watchdog().set_waiting(true);
  std::vector<Reply> replies(world_.processes());
  try {
    if (others < std::ssize(processes)) replies[0] = own_.perform(command_for(0));
  } catch (const std::exception& error) {
    own_.set_pause_check({});
    own_.watchdog().set_waiting(false);
    // The others are in the middle of this command, and would never reach the next.
    if (others > 0) abandon_job(error.what());
    throw;
  }
  for (int answered = 0; answered < others; ++answered) {
    Message message = own_.next_message();
    replies[message.process] = decode_reply(std::move(message.bytes));
  }
  own_.watchdog().set_waiting(false);
  return replies;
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
  if (std::ssize(values) != topology_.chips() ||
      !std::ranges::all_of(values, [&](const Tensor& it) { return fits(it, values[0].shape); })) {
    throw BadInput("put needs {}, one for each chip, all of one shape",
                   counted(topology_.chips(), "tensor"));
  }
  const Handle handle = new_handle(values[0].shape);
  for (int process = 0; process < world_.processes(); ++process) {
    std::vector<Tensor> share;
    for (const ChipId chip : placement_.chips_of(process)) share.push_back(values[chip.value]);
    put(handle, placement_.chips_of(process), std::move(share));
  }
  return handle;
}

void Pod::refill(const std::vector<Handle>& handles, std::vector<std::vector<Tensor>> values) {
  const auto is_sound = [&](const std::vector<Tensor>& own) {
    return std::ranges::equal(own, handles, [&](const Tensor& value, Handle handle) {
      return fits(value, shape_of(handle));
    });
  };
  if (std::ssize(values) != topology_.chips() || !std::ranges::all_of(values, is_sound))
    throw BadInput("refill needs for each chip a tensor of each buffer's shape");
  put(handles, whole_slice(topology_.chips())[0], std::move(values));
}

void Pod::put(Handle handle, const std::vector<ChipId>& chips, std::vector<Tensor> values) {
  std::vector<std::vector<Tensor>> by_chip(values.size());
  for (size_t i = 0; i < values.size(); ++i) by_chip[i].push_back(std::move(values[i]));
  put(std::vector{handle}, chips, std::move(by_chip));
}

void Pod::put(const std::vector<Handle>& handles, const std::vector<ChipId>& chips,
              std::vector<std::vector<Tensor>> values) {
  std::map<int, Command> orders;
  std::vector<int> processes;
  for (size_t i = 0; i < chips.size(); ++i) {
    const auto [place, is_new] =
        orders.try_emplace(placement_.process_of(chips[i]), command::Put{handles});
    if (is_new) processes.push_back(place->first);
    auto& order = std::get<command::Put>(place->second);
    order.chips.push_back(chips[i]);
    order.values.push_back(std::move(values[i]));
  }
  ask_each(processes, [&](int process) -> const Command& { return orders.at(process); });
}

Handle Pod::put_zeros(const Shape& shape) {
  const Handle handle = new_handle(shape);
  ask_all(command::PutZeros{handle, shape});
  return handle;
}

Tensor Pod::get(Handle handle, ChipId chip) {
  shape_of(handle);
  if (chip.value < 0 || chip.value >= topology_.chips()) {
    throw BadInput("there is no chip {}; the slice has {}", chip.value, topology_.chips());
  }
  return std::move(get_from(handle, {chip})[0]);
}

std::vector<Tensor> Pod::get_from(Handle handle, const std::vector<ChipId>& chips) {
  std::set<int> processes;
  for (const ChipId chip : chips) processes.insert(placement_.process_of(chip));
  std::vector<Reply> replies =
      ask({processes.begin(), processes.end()}, command::Get{handle, chips});
  std::vector<Tensor> values;
  values.reserve(chips.size());
  std::vector<int> taken(replies.size());
  for (const ChipId chip : chips) {
    const int process = placement_.process_of(chip);
    values.push_back(std::move(replies[process].values[taken[process]++]));
  }
  return values;
}

void Pod::copy(Handle handle, ChipId from, ChipId to) {
  put(handle, {to}, get_from(handle, {from}));
}

void Pod::free(const std::vector<Handle>& handles) {
  for (const Handle handle : handles) {
    shape_of(handle);
    shapes_.erase(handle);
  }
  if (!handles.empty()) ask_all(command::Free{handles});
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
  const Traffics traffics =
      grant.traffics.empty() ? count_traffic(executable, arguments) : grant.traffics;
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
  if (std::ranges::any_of(executable.steps, &Step::is_exchange))
    ask_all(command::Fit{program, traffics});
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

// This also finds an id that is out of range, before any chip meets it.
Traffics Pod::count_traffic(const Executable& executable, const std::vector<Handle>& arguments) {
  Traffics traffics;
  for (const LookupSite& site : executable.lookups) {
    const std::vector<ChipId> chips = whole_slice(topology_.chips())[0];
    const std::vector<Tensor> ids = get_from(arguments[site.parameters.ids], chips);
    const std::vector<Tensor> offsets = get_from(arguments[site.parameters.offsets], chips);
    std::vector<BagArrays> bags(chips.size());
    for (size_t i = 0; i < bags.size(); ++i)
      bags[i] = BagArrays::of(*site.layout, ids[i], offsets[i]);
    Workers alone;
    idle_during([&] { traffics.push_back(count_ids(bags, {}, alone).traffic); });
  }
  return traffics;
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
  const std::vector<Reply> replies = ask_all(command::Hash{handles});
  std::vector<uint64_t> hashes(topology_.chips());
  for (ChipId chip; chip.value < topology_.chips(); ++chip.value)
    hashes[chip.value] = replies[placement_.process_of(chip)].hashes[placement_.seat_of(chip)];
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
    usage.traffic.network.add(reply.traffic.network);
    for (int chip = 0; chip < topology_.chips(); ++chip)
      usage.traffic.relayed[chip] += reply.traffic.relayed[chip];
    usage.cpu.total_seconds += reply.cpu.total_seconds;
    usage.cpu.matrix_seconds += reply.cpu.matrix_seconds;
  }
  return usage;
}

}  // namespace podemu
