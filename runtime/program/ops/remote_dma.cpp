#include "runtime/program/remote_dma.h"

#include "base/errors.h"
#include "base/text.h"
#include "runtime/program/ops/rules.h"

namespace podemu {

Semaphore::Semaphore(ProgramBuilder& builder)
    : builder_(builder), number_(builder.add_semaphore()) {}

Value Semaphore::post(CollectiveKind kind, const Value& x, const Groups& source_target_pairs) {
  require_pairs(name(kind), source_target_pairs, builder_.chips());
  const op::Communicate op{.kind = kind,
                           .reducer = Function::Maximum,
                           .groups = builder_.intern(source_target_pairs),
                           .semaphore = number_};
  return pending_.emplace_back(builder_.append(op, x.shape, {x}));
}

void Semaphore::wait() { wait(std::ssize(pending_)); }

void Semaphore::wait(int64_t ops) {
  if (ops < 1 || ops > std::ssize(pending_)) {
    throw BadInput(
        "wait: semaphore {} has {} to wait for, not {}; start each DMA or signal before its wait, "
        "or the chips would wait for ever",
        number_, counted(std::ssize(pending_), "op"), ops == 0 ? 1 : ops);
  }
  builder_.append(op::Wait{number_}, {DType::Pred, {0}},
                  {pending_.begin(), pending_.begin() + ops});
  pending_.erase(pending_.begin(), pending_.begin() + ops);
}

Value remote_dma(const Value& x, const Groups& source_target_pairs, Semaphore& arrived) {
  return arrived.post(CollectiveKind::RemoteDma, x, source_target_pairs);
}

// The increment is a word on the links, so that it queues behind the DMAs before it.
void signal(const Groups& source_target_pairs, Semaphore& arrived) {
  arrived.post(CollectiveKind::Signal, arrived.builder_.scalar(DType::U32, 1), source_target_pairs);
}

}  // namespace podemu
