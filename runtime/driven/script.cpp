#include "runtime/driven/script.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "chips.pb.h"
#include "runtime/course/op_times.h"
#include "runtime/driven/table_work.h"

namespace podemu {

using Lock = std::lock_guard<std::recursive_mutex>;

Script::Script(const Job& job, const std::filesystem::path& folder)
    : job_(job), log_(folder), layouts_(job.topology().chips()) {
  log_.replay([this](const v1::Order& order) {
    if (order.has_call()) return enter(checked(order.call()));
    functions_.emplace_back(order.load(), job_.stage(), job_.options(), layouts_);
  });
}

const DriverFunction& Script::load(const v1::LoadRequest& request,
                                   const std::vector<HostShare>& hosts) {
  const int64_t next = std::ssize(functions_);
  if (request.function() < 1 || request.function() > next)
    throw BadInput("the next function is number {}, not {}", next, request.function());
  if (request.function() < next) return functions_[request.function()];
  DriverFunction function(request, job_.stage(), job_.options(), layouts_);
  const Stage& stage = *function.stage(job_.stage());
  for (const HostNeed need = stage.host_need(); const HostShare& host : hosts)
    host.require_room(need);
  std::ranges::for_each(stage.workload().notices, log_line);
  const Lock lock(mutex_);
  v1::Order order;
  *order.mutable_load() = request;
  log_.append(order);
  return functions_.emplace_back(std::move(function));
}

void Script::upload(const v1::Piece& piece) {
  const Lock lock(mutex_);
  if (piece.call() > known())
    throw BadInput("the next call is number {}, not {}", known(), piece.call());
  if (piece.call() == known() && (piece.offset() != 0 || !piece.data().empty()))
    log_.write_data(piece);
}

void Script::add(const v1::CallRequest& request) {
  const Lock lock(mutex_);
  const v1::Piece& last = request.last_piece();
  upload(last);
  if (last.call() != known()) return;
  Entry entry = checked(request);
  if (const Bytes given{last.offset() + std::ssize(last.data())}; given != entry.data_size) {
    throw BadInput("the inputs of {} have {} bytes, not {}", entry.function->name,
                   entry.data_size.count, given.count);
  }
  std::optional<IdCounts> counts;
  if (entry.function->tables) counts = count_logged_ids(known(), *entry.function);
  v1::Order order;
  *order.mutable_call() = request;
  order.mutable_call()->clear_last_piece();
  log_.append(order);
  if (counts) counted_.emplace(known(), std::move(*counts));
  enter(std::move(entry));
}

bool Script::is_live(int64_t array) const {
  return array > 0 && array < std::ssize(arrays_) && arrays_[array].last_call >= known();
}

void Script::require_live(int64_t array) const {
  if (!is_live(array)) throw BadInput("array {} was donated, freed or never made", array);
}

Script::Entry Script::checked(const v1::CallRequest& request) {
  if (request.function() < 0 || request.function() >= std::ssize(functions_))
    throw BadInput("function {} was never loaded", request.function());
  DriverFunction& function = functions_[request.function()];
  Entry entry{.function = &function,
              .arguments = {request.arguments().begin(), request.arguments().end()},
              .first_array = std::ssize(arrays_),
              .ends_step = request.ends_step()};
  if (entry.arguments.size() != function.parameters.size()) {
    throw BadInput("{} takes {}, not {}", function.name,
                   counted(std::ssize(function.parameters), "array"), entry.arguments.size());
  }

  if (function.tables &&
      (entry.arguments[0] <= 0 || entry.arguments[1] > 0 || entry.arguments[2] > 0))
    throw BadInput("{} takes its tables from the chips, and its ids from the host", function.name);

  std::map<int64_t, bool> is_taken_over;  // By argument.
  Bytes idle = live_size_;
  for (const auto [array, layout, takes_over] :
       std::views::zip(entry.arguments, function.parameters, function.takes_over)) {
    if (array == v1::CallRequest::KEPT_INPUT && takes_over)
      throw BadInput("an input of {} cannot be both donated and kept", function.name);
    if (array == v1::CallRequest::INPUT || array == v1::CallRequest::KEPT_INPUT) {
      entry.data_size += layout->array.whole().bytes();
      continue;
    }
    require_live(array);
    if (arrays_[array].layout != layout)
      throw BadInput("array {} does not lie as {} takes it", array, function.name);
    const auto [use, is_first] = is_taken_over.try_emplace(array, takes_over);
    if (!is_first && (takes_over || use->second))
      throw BadInput("{} gets one array twice, and once it is donated; pass a copy", function.name);
    if (is_first) idle -= layout->array.shard.bytes();
  }
  for (const int64_t array : std::set(request.frees().begin(), request.frees().end())) {
    if (is_taken_over.contains(array))
      throw BadInput("array {} is freed by a call that needs it", array);
    if (!is_live(array)) continue;
    entry.frees.push_back(array);
    idle -= arrays_[array].layout->array.shard.bytes();
  }
  entry.hbm_peak = function.hbm_peak + idle;
  require_hbm_fits(job_.options().hardware,
                   {{function.name, function.hbm_peak}, {"arrays that it does not take", idle}});
  return entry;
}

void Script::enter(Entry entry) {
  const auto end = [&](int64_t array) {
    arrays_[array].last_call = known();
    live_size_ -= arrays_[array].layout->array.shard.bytes();
  };
  const auto make = [&](const ArrayLayout* layout) {
    arrays_.push_back({layout});
    live_size_ += layout->array.shard.bytes();
  };
  std::ranges::for_each(entry.frees, end);
  const DriverFunction& function = *entry.function;
  for (const auto [array, layout, takes_over] :
       std::views::zip(entry.arguments, function.parameters, function.takes_over)) {
    if (array == v1::CallRequest::KEPT_INPUT) make(layout);
    if (array > 0 && takes_over) end(array);
  }
  std::ranges::for_each(function.results, make);
  if (entry.ends_step) step_starts_.push_back(known() + 1);
  entries_.push_back(std::move(entry));
}

int64_t Script::known() const {
  const Lock lock(mutex_);
  return std::ssize(entries_);
}

const Script::Entry& Script::entry(int64_t number) const {
  const Lock lock(mutex_);
  return entries_.at(number);
}

Calls::Call Script::call(int64_t number, const std::shared_ptr<const Stage>& base) {
  const Entry& it = entry(number);
  return {it.function->stage(base), it.ends_step};
}

IdCounts Script::count_logged_ids(int64_t number, const DriverFunction& function) const {
  const std::shared_ptr<const std::string_view> data = log_.data_of(number);
  return count_driver_ids(*function.tables, function.parameters[1]->array,
                          reinterpret_cast<const std::byte*>(data->data()),
                          job_.options().hardware);
}

std::vector<IdCounts> Script::count_ids(int64_t number) {
  if (const Lock lock(mutex_); counted_.contains(number))
    return {std::move(counted_.extract(number).mapped())};
  return {count_logged_ids(number, *entry(number).function)};
}

void Script::forget_data_before(int64_t number) {
  for (; forgotten_ < number; ++forgotten_) {
    if (!entry(forgotten_).function->tables) log_.forget_data(forgotten_);
  }
}

int64_t Script::first_of(int64_t step) const {
  const Lock lock(mutex_);
  return step_starts_.at(step);
}

std::vector<int64_t> Script::arrays_before(int64_t number) const {
  const Lock lock(mutex_);
  const int64_t end = number < known() ? entries_[number].first_array : std::ssize(arrays_);
  return std::views::iota(int64_t{1}, end) |
         std::views::filter([&](int64_t array) { return arrays_[array].last_call >= number; }) |
         std::ranges::to<std::vector>();
}

std::shared_ptr<const Holdings> Script::holdings_before(int64_t number) const {
  const Lock lock(mutex_);
  std::vector<StateArray> held;
  for (const int64_t array : arrays_before(number)) {
    StateArray& it = held.emplace_back(arrays_[array].layout->array);
    it.parameter = static_cast<int>(held.size()) - 1;
    if (!it.tables) it.sharding.name = fmt::format("array {}", array);
  }
  return std::make_shared<Holdings>(std::move(held), job_.topology().chips(),
                                    job_.options().hardware);
}

const StateArray& Script::layout_of(int64_t array) const {
  const Lock lock(mutex_);
  require_live(array);
  return arrays_[array].layout->array;
}

void Script::describe(const std::vector<Picoseconds>& times,
                      const std::shared_ptr<const Stage>& base, Report& report) {
  std::map<const DriverFunction*, std::pair<int64_t, Picoseconds>> totals;
  for (const auto [number, time] : std::views::enumerate(times)) {
    auto& [calls, all] = totals[entry(number).function];
    ++calls;
    all += time;
    report.hbm_peak = std::max(report.hbm_peak, entry(number).hbm_peak);
  }
  const auto steps = static_cast<double>(std::max<int64_t>(report.end.step, 1));
  std::vector<StageUse> uses;
  std::vector<OpTotal> lookups;  // Their stages' times depend on the ids, so each counts as one op.
  double flops = 0;
  for (DriverFunction& function : functions_ | std::views::drop(1)) {
    const auto [calls, all] = totals[&function];
    if (calls == 0) continue;
    const Stage& stage = *function.stage(base);
    report.functions.push_back({function.name, calls, all / calls, function.hbm_peak});
    report.notices.append_range(stage.workload().notices);
    flops += stage.workload().flops * static_cast<double>(calls);
    if (function.tables) {
      lookups.push_back({function.name, false, to_seconds(all) / steps});
    } else {
      uses.push_back({&stage, static_cast<double>(calls) / steps});
    }
  }
  report.ops = slowest_ops(uses, std::move(lookups));
  report.set_mfu(flops, report.end.time, job_.options().hardware);
}

}  // namespace podemu
