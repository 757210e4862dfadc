// A semaphore only counts, so a wait cannot tell which DMA has arrived. It orders one only if no
// other could have been counted in its place. What one chip sends to another arrives in order, so
// the danger is a different sender: one whose DMA is still pending, or one that runs ahead.

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "runtime/compile/passes.h"

namespace podemu {
namespace {

constexpr int kNobody = -1;

class SemaphoreCheck {
 public:
  explicit SemaphoreCheck(const Program& program)
      : program_(program), heard_(program.chips, kNobody) {}

  void run() {
    for (int index = 0; index < std::ssize(program_.nodes); ++index) {
      const Node& node = program_.nodes[index];
      if (const auto* wait = std::get_if<op::Wait>(&node.op)) {
        settle(index, counters_[wait->semaphore]);
        continue;
      }
      for (const int operand : node.operands) require_ordered(operand, index);
      const auto* sent = std::get_if<op::Communicate>(&node.op);
      if (sent != nullptr && is_explicit(sent->kind)) post(index, *sent);
    }
    for (const auto& numbered : counters_) {
      if (numbered.second.unordered.empty()) continue;
      throw BadInput("nothing waits for {}; wait on semaphore {} before the program ends",
                     describe(numbered.second.unordered.front()), numbered.first);
    }
  }

 private:
  struct Post {
    std::vector<int> senders;  // By target.
    bool is_counted = false;
    bool is_ordered = false;
  };

  struct Counter {
    std::vector<int> unordered;             // Posts.
    std::vector<std::map<int, int>> waits;  // By chip, then sender: the last that ordered its post.
  };

  std::string describe(int index) const {
    const Node& node = program_.nodes[index];
    const auto* sent = std::get_if<op::Communicate>(&node.op);
    return fmt::format("{} {}{}", sent != nullptr ? name(sent->kind) : "op", index,
                       node.label.empty() ? "" : " (" + node.label + ")");
  }

  void require_ordered(int operand, int reader) const {
    const auto found = posts_.find(operand);
    if (found == posts_.end() || found->second.is_ordered) return;
    throw BadInput("{} reads the result of {}, and no semaphore orders that: {}", describe(reader),
                   describe(operand),
                   found->second.is_counted
                       ? "the wait may have counted another chip's DMA or signal on the same "
                         "semaphore instead; wait for all of them, or give each its own semaphore"
                       : "it may not have arrived; wait on its semaphore first");
  }

  void post(int index, const op::Communicate& op) {
    Counter& counter = counters_[op.semaphore];
    counter.waits.resize(program_.chips);
    std::vector<int>& senders = posts_[index].senders;
    senders.assign(program_.chips, kNobody);
    for (const std::vector<ChipId>& pair : program_.groups[op.groups]) {
      const int from = pair[0].value;
      const int to = pair[1].value;
      senders[to] = from;
      int wait = kNobody;
      for (const auto& earlier : counter.waits[to]) {
        if (earlier.first != from) wait = std::max(wait, earlier.second);
      }
      if (wait == kNobody || has_heard(from, index, to, wait)) continue;
      throw BadInput(
          "no semaphore orders {} after the wait in {}: chip {} may run ahead, so that chip {} "
          "counts "
          "it in place of another chip's. Use another semaphore, or have the target signal first",
          describe(index), describe(wait), from, to);
    }
    counter.unordered.push_back(index);
  }

  void settle(int wait, Counter& counter) {
    for (const int counted : program_.nodes[wait].operands) posts_[counted].is_counted = true;
    const auto can_stand_in = [&](const Post& other, const Post& post) {
      for (int chip = 0; !other.is_counted && chip < program_.chips; ++chip) {
        const int sender = post.senders[chip];
        if (sender != kNobody && other.senders[chip] != kNobody && other.senders[chip] != sender)
          return true;
      }
      return false;
    };
    for (const int index : counter.unordered) {
      Post& post = posts_[index];
      post.is_ordered = post.is_counted && std::ranges::none_of(counter.unordered, [&](int other) {
                          return can_stand_in(posts_[other], post);
                        });
      if (!post.is_ordered) continue;
      orderings_.push_back({wait, index});
      for (int chip = 0; chip < program_.chips; ++chip) {
        if (post.senders[chip] != kNobody) counter.waits[chip][post.senders[chip]] = wait;
      }
    }
    std::erase_if(counter.unordered, [&](int index) { return posts_[index].is_ordered; });
  }

  // Whether a chain of ordered posts tells `listener`, by op `now`, that `speaker` has passed
  // `wait`.
  bool has_heard(int listener, int now, int speaker, int wait) {
    std::vector<int> reached{listener};
    heard_[listener] = now;
    for (auto link = orderings_.rbegin();
         link != orderings_.rend() && link->wait > wait && heard_[speaker] < wait; ++link) {
      const std::vector<int>& senders = posts_[link->post].senders;
      for (size_t i = reached.size(); i-- > 0;) {
        const int sender = senders[reached[i]];
        if (sender == kNobody || heard_[reached[i]] < link->wait) continue;
        if (heard_[sender] == kNobody) reached.push_back(sender);
        heard_[sender] = std::max(heard_[sender], link->post);
      }
    }
    const bool has = heard_[speaker] > wait;
    for (const int chip : reached) heard_[chip] = kNobody;
    return has;
  }

  struct Ordering {
    int wait;
    int post;
  };

  const Program& program_;
  std::map<int, Post> posts_;  // By node.
  std::map<int, Counter> counters_;
  std::vector<Ordering> orderings_;
  std::vector<int> heard_;  // By chip: the last op that the listener knows it has reached.
};

}  // namespace

void check_semaphores(const Program& program) { SemaphoreCheck(program).run(); }

}  // namespace podemu
