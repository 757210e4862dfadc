#include <algorithm>
#include <optional>
#include <queue>
#include <ranges>
#include <span>

#include "runtime/compile/passes.h"
#include "runtime/hlo/optimize.h"

namespace podemu::hlo {
namespace {

template <class... Ops>
bool is(const Node& node) {
  return (std::holds_alternative<Ops>(node.op) || ...);
}

bool is_view(const Node& node) {
  return is<op::Broadcast, op::Reshape, op::Transpose, op::Slice, op::Reverse, op::Windows,
            op::Barrier>(node);
}

bool is_update(const Node& node) {
  return is<op::DynamicUpdateSlice, op::ScatterAdd, op::ScatterBoxes>(node);
}

// Nodes keep their order, with three exceptions. An update waits for other readers of its array.
// What follows from no product or barrier, such as a gathered weight, waits until it is needed. The
// rest go as soon as their operands are there, if that leads to one of those being freed, and they
// would not wait for a collective.
class Reorderer {
 public:
  explicit Reorderer(const Program& program)
      : nodes_(program.nodes), states_(nodes_.size()), renamed_(nodes_.size(), -1) {
    for (const auto [index, node] : std::views::enumerate(nodes_)) {
      State& state = states_[index];
      state.array = is_view(node) ? states_[node.operands[0]].array : static_cast<int>(index);
      state.is_eager = is<op::Dot, op::Barrier>(node);
      if (!is_view(node)) note_reads_of_updated_arrays(static_cast<int>(index));
      for (const int operand : node.operands) {
        if (!states_[operand].is_eager) continue;
        state.is_eager = true;
        ++state.missing;
        states_[operand].readers.push_back(static_cast<int>(index));
        if (is_view(node)) continue;
        State& array = states_[states_[operand].array];
        ++array.reads_left;
        if (is<op::Dot>(node)) array.products.push_back(static_cast<int>(index));
      }
    }
  }

  Program reordered(Program program) {
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      if (!states_[index].is_eager && !is<op::Parameter>(nodes_[index])) continue;
      for (ready_.push(index); !ready_.empty();) {
        const int next = ready_.top();
        ready_.pop();
        place_with_operands(next);
      }
    }
    for (ProgramResult& result : program.results) {
      place_with_operands(result.node);
      result.node = renamed_[result.node];
    }
    program.nodes = std::move(placed_);
    return program;
  }

 private:
  struct State {
    int array = 0;  // The node that it is a view of.
    bool is_eager = false;
    int missing = 0;  // Eager operands that are not yet placed.
    std::vector<int> readers;
    int reads_left = 0;  // Of its array, and the products among them.
    std::vector<int> products;
    std::optional<int> update;  // The first of its array.
    std::vector<int> follows;   // Besides its operands.
  };

  // An update works in place only after all else has read the old array.
  void note_reads_of_updated_arrays(int index) {
    const Node& node = nodes_[index];
    for (const int operand : node.operands) {
      const std::optional<int> update = states_[states_[operand].array].update;
      if (update && needs_no_update_from(index, *update)) states_[*update].follows.push_back(index);
    }
    if (!is_update(node)) return;
    std::optional<int>& first = states_[states_[node.operands[0]].array].update;
    first = first.value_or(index);
  }

  // So that moving it ahead makes no cycle. It gives up on a long way.
  bool needs_no_update_from(int index, int first) const {
    constexpr int kMostVisits = 64;
    std::vector<int> open{index};
    for (int visits = 0; !open.empty(); ++visits) {
      const Node& node = nodes_[open.back()];
      open.pop_back();
      if (is_update(node) || visits == kMostVisits) return false;
      std::ranges::copy_if(node.operands, std::back_inserter(open),
                           [&](int operand) { return operand >= first; });
    }
    return true;
  }

  void place_with_operands(int index) {
    for (std::vector<int> open{index}; !open.empty();) {
      const size_t waiting = open.size();
      if (const int node = open.back(); renamed_[node] < 0) {
        for (const std::span<const int> earlier : {std::span<const int>(states_[node].follows),
                                                   std::span<const int>(nodes_[node].operands)}) {
          std::ranges::copy_if(std::views::reverse(earlier), std::back_inserter(open),
                               [&](int it) { return renamed_[it] < 0; });
        }
      }
      if (open.size() > waiting) continue;
      // The other results of an op follow it at once.
      int next = open.back();
      open.pop_back();
      while (renamed_[next] < 0) {
        place(next);
        if (next + 1 < std::ssize(nodes_) && is<op::OtherResult>(nodes_[next + 1])) ++next;
      }
    }
  }

  void place(int index) {
    renamed_[index] = static_cast<int>(placed_.size());
    for (int& operand : placed_.emplace_back(nodes_[index]).operands) {
      State& array = states_[states_[operand].array];
      if (states_[operand].is_eager && !is_view(nodes_[index]) && --array.reads_left == 1)
        std::ranges::for_each(array.products, [&](int product) { offer(product); });
      operand = renamed_[operand];
    }
    for (const int reader : states_[index].readers) {
      --states_[reader].missing;
      if (is<op::Communicate>(nodes_[index])) {
        held_.emplace(products_, reader);
      } else {
        offer(reader);
      }
    }
    if (is<op::Dot>(nodes_[index])) ++products_;
    for (; !held_.empty() && products_ - held_.front().first > kOverlappedProducts; held_.pop())
      offer(held_.front().second);
  }

  void offer(int index) {
    const Node& node = nodes_[index];
    // A gradient has a few readers, which fuse.
    const int most_readers = is<op::Dot>(node) ? 1 : 4;
    const auto is_freed = [&](int operand) {
      return states_[operand].is_eager &&
             states_[states_[operand].array].reads_left <= most_readers;
    };
    if (renamed_[index] < 0 && states_[index].missing == 0 &&
        (is_view(node) || std::ranges::any_of(node.operands, is_freed)))
      ready_.push(index);
  }

  const std::vector<Node>& nodes_;
  std::vector<State> states_;
  std::vector<int> renamed_;
  std::vector<Node> placed_;
  int products_ = 0;
  std::queue<std::pair<int, int>> held_;  // Readers of collectives, with the products before those.
  std::priority_queue<int> ready_;  // The last first, since those are what XLA's order put off.
};

}  // namespace

Program reorder(const Program& program) { return Reorderer(program).reordered(program); }

}  // namespace podemu::hlo
