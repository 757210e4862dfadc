#include <algorithm>
#include <deque>
#include <numeric>

#include "runtime/compile/passes.h"

namespace podemu {
namespace {

// DMAs and signals start and are awaited where the program says, and nothing moves past them.
bool is_movable(const Step& step) {
  return step.is_aside || (step.communicates() && !is_explicit(step.schedule->collective().kind));
}

std::vector<int> producers_of_buffers(const Executable& executable) {
  std::vector<int> producers(executable.buffers.size(), -1);
  for (int step = 0; step < std::ssize(executable.steps); ++step) {
    for (const int buffer : executable.steps[step].outputs) producers[buffer] = step;
  }
  return producers;
}

// Moves each collective up, with the steps that prepare its inputs if those serve nothing but
// collectives, as with a weight that is gathered twice. The same goes for the steps that are aside,
// but they keep their order.
void start_early(Executable& executable) {
  std::vector<Step>& steps = executable.steps;
  const std::vector<int> producers = producers_of_buffers(executable);
  std::vector<int> readers(executable.buffers.size());
  std::vector<int> collectives(executable.buffers.size());  // Among those.
  for (const Step& step : steps) {
    for (const int buffer : step.inputs) {
      ++readers[buffer];
      if (step.uses_links() && is_movable(step)) ++collectives[buffer];
    }
  }

  // A step goes right after the step `follows`. Ties keep their order, so inputs stay in front.
  std::vector<int> follows(steps.size());
  std::iota(follows.begin(), follows.end(), 0);
  const auto move_up = [&](int step, int limit) {
    for (const int buffer : steps[step].inputs) {
      if (producers[buffer] >= 0) limit = std::max(limit, follows[producers[buffer]]);
    }
    follows[step] = std::min(follows[step], limit);
  };
  std::vector<int> products(kOverlappedProducts + 1, -1);
  int last_pinned = -1;
  int last_aside = -1;  // The step that it follows.
  for (int step = 0; step < std::ssize(steps); ++step) {
    if (steps[step].uses_mxu) products.push_back(step);
    if (!steps[step].kernel && !is_movable(steps[step])) last_pinned = step;
    if (!is_movable(steps[step])) continue;
    const int limit = std::max(last_pinned, products[products.size() - 1 - kOverlappedProducts]);
    for (const int input : steps[step].inputs) {
      const int feeder = producers[input];
      if (feeder >= 0 && !steps[feeder].uses_mxu && !steps[feeder].is_aside &&
          steps[feeder].outputs.size() == 1 &&
          (readers[input] == 1 || readers[input] == collectives[input])) {
        move_up(feeder, limit);
      }
    }
    move_up(step, steps[step].is_aside ? std::max(limit, last_aside) : limit);
    if (steps[step].is_aside) last_aside = follows[step];
  }

  std::vector<int> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int step) { return follows[step]; });
  std::vector<Step> moved;
  moved.reserve(steps.size());
  for (const int step : order) moved.push_back(std::move(steps[step]));
  steps = std::move(moved);
}

// Each is awaited by whatever reads its output. A collective is in any case after the window,
// unless it is part of a lookup.
void await_late(Executable& executable) {
  const std::vector<int> producers = producers_of_buffers(executable);
  struct InFlight {
    int step;
    int products_before;
  };
  std::deque<InFlight> in_flight;
  int products = 0;
  for (int index = 0; index < std::ssize(executable.steps); ++index) {
    Step& step = executable.steps[index];
    for (const int buffer : step.inputs) {
      const int producer = producers[buffer];
      if (producer >= 0 && executable.steps[producer].frees_tensor_cores())
        step.awaits.push_back(producer);
    }
    if (is_movable(step) && !step.sparse) in_flight.push_back({index, products});
    if (step.uses_mxu) ++products;
    for (; !in_flight.empty() && products - in_flight.front().products_before > kOverlappedProducts;
         in_flight.pop_front()) {
      step.awaits.push_back(in_flight.front().step);
    }
  }
}

}  // namespace

void overlap_collectives(Executable& executable) {
  start_early(executable);
  await_late(executable);
}

}  // namespace podemu
