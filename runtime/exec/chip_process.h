#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "chip/host_cpu.h"
#include "runtime/checkpoint/table_rows.h"
#include "runtime/exec/chip.h"
#include "runtime/exec/commands.h"
#include "runtime/exec/watchdog.h"
#include "runtime/exec/worker_pool.h"

namespace podemu {

// A resident process of a job: it holds some chips, carries out commands on them, and relays other
// chips' packets whenever it waits. For the World's thread only.
class ChipProcess {
 public:
  using Clock = std::chrono::steady_clock;

  // All processes make theirs together, and so agree on an instruction set, and on the lead's
  // patience. The CPU of a process without chips does not count.
  ChipProcess(World& world, std::chrono::milliseconds patience, bool has_chips = true);
  ~ChipProcess();

  Reply perform(const Command& command);

  // The next command or reply from another process.
  Message next_message();
  // Keeps up with the other processes until `end`.
  void idle_until(Clock::time_point end);

  // The same while another thread does `work`, which may take long, but must not touch the World.
  void idle_during(const std::function<void()>& work);

  // For the lead: asked now and then while a program runs long. On a yes, all processes answer as
  // soon as their chips have ended the kernel in hand.
  void set_pause_check(std::function<bool()> is_wanted);

  InstructionSet instruction_set() const { return instruction_set_; }
  Watchdog& watchdog() { return watchdog_; }
  const Executable& executable(int program) const { return programs_.at(program); }

 private:
  struct Slice;

  Reply run(const command::Start& order);
  Reply run(const command::LoadTables& order);
  Reply run(const command::Load& order);
  Reply run(const command::Put& order);
  Reply run(const command::PutZeros& order);
  Reply run(const command::Execute& order);
  Reply run(const command::Fit& order);
  Reply run(const command::Continue& order);
  Reply run(const command::Get& order);
  Reply run(const command::Free& order);
  Reply run(const command::Hash& order);
  Reply run(const command::Save& order);
  Reply run(const command::Restore& order);
  Reply run(const command::Look& order);
  Reply run(const command::Wipe& order);
  Reply run(const command::Measure& order);
  static Reply run(const command::Quit& /*order*/) { return {}; }

  void serve_until(const std::function<bool()>& is_over,
                   Clock::time_point end = Clock::time_point::max());
  void for_each_chip(const std::function<void(Chip& chip, int64_t number)>& task);
  Chip* own_chip(ChipId chip) const;
  StoresByChip own_tables(Handle handle) const;
  bool exchange_messages();
  void keep_in_touch();
  bool flush_packets(bool is_idle);
  void check_for_pause();
  bool resume_a_chip(int thread);
  Watchdog::Pulse pulse();
  std::string describe(int process) const;

  World& world_;
  Doorbell& doorbell_;
  Watchdog watchdog_;
  InstructionSet instruction_set_;
  std::deque<Message> inbox_;
  std::deque<Executable> programs_;
  std::unique_ptr<Slice> slice_;
  std::atomic<int> unfinished_chips_ = 0;
  std::atomic<int> running_chips_ = 0;
  std::atomic<bool> has_advanced_ = false;
  std::atomic<bool> is_pausing_ = false;
  std::function<bool()> is_pause_wanted_;
  Clock::time_point next_pause_check_;
  Clock::time_point last_poll_;
  std::unique_ptr<WorkerPool> pool_;  // Last, so that its threads end first.
};

// Serves the lead's commands until it says to quit. For every process but the lead.
void serve_chips(World& world, std::chrono::milliseconds patience);

}  // namespace podemu
