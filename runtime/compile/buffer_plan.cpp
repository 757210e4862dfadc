#include <algorithm>
#include <map>
#include <ranges>

#include "chip/host_buffer.h"
#include "chip/vector/vector_kernel.h"
#include "runtime/compile/passes.h"

namespace podemu {
namespace {

using Home = Buffer::Home;

// Turns arrays, of which each step's outputs are new ones, into the fewer buffers that hold them.
class BufferPlanner {
 public:
  explicit BufferPlanner(Executable& executable)
      : executable_(executable),
        arrays_(std::move(executable.buffers)),
        end_(static_cast<int>(executable.steps.size())),
        last_read_(arrays_.size(), -1),
        buffer_of_(arrays_.size()) {}

  void plan() {
    find_lifetimes();
    find_chains_of_updates();
    for (int array = 0; array < std::ssize(arrays_); ++array) {
      if (arrays_[array].is_temporary()) continue;
      buffer_of_[array] = add(arrays_[array]);
      if (arrays_[array].home == Home::Parameter)
        parameter_buffers_[arrays_[array].place] = buffer_of_[array];
    }
    for (at_ = 0; at_ < end_; ++at_) {
      Step& step = executable_.steps[at_];
      for (size_t output = 0; output < step.outputs.size(); ++output) place_output(step, output);
      if (step.schedule) place_in_arena(step);
      for (int& array : step.inputs) array = buffer_of_[array];
      for (int& array : step.outputs) array = buffer_of_[array];
    }
    copy_late_updates();
    for (Buffer& buffer : buffers_) {
      // The rest outlive the program.
      if (!buffer.is_temporary() || buffer.last_step == end_)
        buffer.last_step = static_cast<int>(executable_.steps.size());
    }
    executable_.scratch_size = assign_offsets(buffers_, Home::Scratch);
    executable_.arena_size = assign_offsets(buffers_, Home::Arena);
    executable_.buffers = std::move(buffers_);
  }

 private:
  void find_lifetimes() {
    const std::vector<Step>& steps = executable_.steps;
    std::vector<int> awaited_at(steps.size(), end_);
    for (int at = end_ - 1; at >= 0; --at) {
      const Step& step = steps[at];
      // A collective that awaits another holds nothing up, so that one is over only when it is.
      const int over_at = step.frees_tensor_cores() ? awaited_at[at] : at;
      for (const int awaited : step.awaits)
        awaited_at[awaited] = std::min(awaited_at[awaited], over_at);
      for (const int array : step.inputs) {
        last_read_[array] = std::max(last_read_[array], at);
        arrays_[array].last_step = std::max(arrays_[array].last_step, over_at);
      }
      for (const int array : step.outputs) {
        arrays_[array].first_step = at;
        arrays_[array].last_step = std::max(arrays_[array].last_step, over_at);  // Also if unread.
      }
    }
    for (size_t result = 0; result < executable_.result_buffers.size(); ++result) {
      const int array = executable_.result_buffers[result];
      last_read_[array] = arrays_[array].last_step = end_;
      result_of_[array] = result;
    }
  }

  // A parameter may be changed in place several times on its way to being a result.
  void find_chains_of_updates() {
    for (const auto& [array, result] : result_of_) {
      if (const auto parameter = executable_.replaced_parameters[result])
        bound_for_[array] = *parameter;
    }
    for (int at = end_ - 1; at >= 0; --at) {
      const Step& step = executable_.steps[at];
      for (const auto [output, array] : std::views::enumerate(step.outputs)) {
        if (!step.kernel || !bound_for_.contains(array)) continue;
        for (const auto [input, earlier] : std::views::enumerate(step.inputs)) {
          if (last_read_[earlier] == at && arrays_[earlier].size == arrays_[array].size &&
              step.kernel->can_overwrite(input, output))
            bound_for_.try_emplace(earlier, bound_for_[array]);
        }
      }
    }
  }

  int add(const Buffer& buffer) {
    buffers_.push_back(buffer);
    return static_cast<int>(buffers_.size()) - 1;
  }

  // Whether this step may write an output over what `buffer` holds.
  bool is_free_for(int buffer, const Step& step, size_t output) const {
    if (buffers_[buffer].last_step > at_) return false;
    for (size_t input = 0; input < step.inputs.size(); ++input) {
      if (buffer_of_[step.inputs[input]] != buffer) continue;
      if (!step.kernel || !step.kernel->can_overwrite(input, output)) return false;
    }
    return true;
  }

  bool may_consume_input(const Step& step) const {
    return buffers_[buffer_of_[step.inputs[0]]].is_temporary() && last_read_[step.inputs[0]] == at_;
  }

  std::optional<int> buffer_to_reuse(const Step& step, size_t output) const {
    const int array = step.outputs[output];
    if (const auto result = result_of_.find(array); result != result_of_.end()) {
      const std::optional<int> parameter = executable_.replaced_parameters[result->second];
      if (!parameter) return std::nullopt;
      const int buffer = parameter_buffers_.at(*parameter);
      // Tables change in place, and the builder has put all that reads them first.
      const bool is_tables = executable_.parameters[*parameter].type == DType::Tables;
      if (is_tables || is_free_for(buffer, step, output)) return buffer;
    } else if (const auto chain = bound_for_.find(array); chain != bound_for_.end()) {
      const int buffer = parameter_buffers_.at(chain->second);
      const auto is_there = [&](int input) { return buffer_of_[input] == buffer; };
      if (std::ranges::any_of(step.inputs, is_there) && is_free_for(buffer, step, output))
        return buffer;
    }
    if (step.schedule) {
      const bool in_place =
          step.schedule->collective().kind == CollectiveKind::AllReduce && may_consume_input(step);
      return in_place ? std::optional(buffer_of_[step.inputs[0]]) : std::nullopt;
    }
    for (const int input : step.inputs) {
      const int buffer = buffer_of_[input];
      if (buffers_[buffer].is_temporary() && buffers_[buffer].size == arrays_[array].size &&
          is_free_for(buffer, step, output)) {
        return buffer;
      }
    }
    return std::nullopt;
  }

  void place_output(const Step& step, size_t output) {
    const int array = step.outputs[output];
    Buffer wanted = arrays_[array];
    if (const std::optional<int> reused = buffer_to_reuse(step, output)) {
      buffer_of_[array] = *reused;
      buffers_[*reused].last_step = std::max(buffers_[*reused].last_step, wanted.last_step);
      return;
    }
    const auto result = result_of_.find(array);
    if (result != result_of_.end() && !executable_.replaced_parameters[result->second]) {
      wanted.home = Home::Result;
      wanted.place = static_cast<int64_t>(result->second);
    }
    buffer_of_[array] = add(wanted);
  }

  // A temporary moves into the arena. Anything else gets a copy there, for this step.
  void place_in_arena(Step& step) {
    const auto in_arena = [&](int buffer, bool can_move) {
      if (!can_move) return add({Home::Arena, 0, buffers_[buffer].size, "", at_, at_, true});
      if (buffers_[buffer].home != Home::Varying) buffers_[buffer].home = Home::Arena;
      return buffer;
    };
    const int input = buffer_of_[step.inputs[0]];
    const int output = buffer_of_[step.outputs[0]];
    step.arena_output = in_arena(output, buffers_[output].is_temporary());
    const Bytes work{step.schedule->work_elements() * width(step.schedule->collective().type)};
    step.arena_work =
        work.count == 0 ? step.arena_output : add({Home::Arena, 0, work, "", at_, at_, true});
    const CollectiveKind kind = step.schedule->collective().kind;
    if (kind == CollectiveKind::AllReduce) {
      step.arena_input = step.arena_output;
    } else {
      step.arena_input =
          in_arena(input, kind == CollectiveKind::ReduceScatter ? may_consume_input(step)
                                                                : buffers_[input].is_temporary());
    }
  }

  // An update that was computed while its parameter was still needed is copied in at the end.
  void copy_late_updates() {
    for (size_t result = 0; result < executable_.results.size(); ++result) {
      int& buffer = executable_.result_buffers[result];
      buffer = buffer_of_[buffer];
      const std::optional<int> parameter = executable_.replaced_parameters[result];
      if (!parameter || buffer == parameter_buffers_.at(*parameter)) continue;
      const Shape& shape = executable_.results[result];
      Step copy{std::make_shared<VectorKernel>(
          Fusion::conversion(Layout::dense(shape.dims), {shape.type}))};
      copy.inputs = {buffer};
      buffer = parameter_buffers_.at(*parameter);
      copy.outputs = {buffer};
      for (int at = 0; executable_.steps.size() == static_cast<size_t>(end_) && at < end_; ++at) {
        if (executable_.steps[at].frees_tensor_cores()) copy.awaits.push_back(at);
      }
      executable_.steps.push_back(std::move(copy));
    }
  }

  Executable& executable_;
  std::vector<Buffer> arrays_;
  int end_;
  int at_ = 0;
  std::vector<int> last_read_;  // By array. Its life is longer if a collective reads it.
  std::vector<int> buffer_of_;
  std::map<int, size_t> result_of_;
  std::map<int, int> bound_for_;  // The parameter whose new value an array becomes.
  std::map<int64_t, int> parameter_buffers_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Bytes assign_offsets(std::vector<Buffer>& buffers, Home home, int64_t start) {
  std::vector<Buffer*> by_birth;
  for (Buffer& buffer : buffers) {
    if (buffer.home == home && buffer.size.count > 0) by_birth.push_back(&buffer);
  }
  std::ranges::stable_sort(by_birth, {}, &Buffer::first_step);
  std::vector<const Buffer*> live;  // By offset.
  int64_t size = start;
  for (Buffer* buffer : by_birth) {
    std::erase_if(live, [&](const Buffer* other) { return other->last_step < buffer->first_step; });
    auto next = live.begin();
    for (buffer->place = start;
         next != live.end() && buffer->place + buffer->size.count > (*next)->place; ++next) {
      buffer->place = round_up((*next)->place + (*next)->size.count, kBufferAlignment);
    }
    live.insert(next, buffer);
    size = std::max(size, buffer->place + buffer->size.count);
  }
  return {size};
}

void plan_buffers(Executable& executable) { BufferPlanner(executable).plan(); }

}  // namespace podemu
