#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/exec/chip_process.h"

namespace podemu {

struct PodUsage {
  Traffic traffic;
  CpuTime cpu;
};

struct PodLayout {
  LinkBytes traffic;  // If it is known, the chips are placed so that little of it leaves a host.
  bool lead_has_chips = true;
};

// The lead process's way to all chips of a slice, wherever they are. The other processes must be
// in serve_chips. Each call returns when every chip has done it; misuse throws BadInput.
class Pod {
 public:
  Pod(World& world, const Topology& topology,
      std::chrono::milliseconds patience = std::chrono::minutes(1), const PodLayout& layout = {});
  ~Pod();

  // As they were at the start.
  const std::vector<HostShare>& hosts() const { return hosts_; }
  InstructionSet instruction_set() const { return own_.instruction_set(); }

  // Gives the same chips another wiring. All programs, buffers and counts are gone.
  void rewire(const Topology& topology, const LinkBytes& traffic = {});

  int load(const Program& program, Precision precision = Precision::Default);

  // One value for each chip, all of one shape.
  Handle put(const std::vector<Tensor>& values);
  // Replaces what those buffers hold. `values` are by chip, then handle.
  void refill(const std::vector<Handle>& handles, std::vector<std::vector<Tensor>> values);
  Handle put_zeros(const Shape& shape);
  // It holds nothing until it is refilled, or is a result.
  Handle new_handle(const Shape& shape);
  Tensor get(Handle handle, ChipId chip);
  std::vector<Tensor> get_from(Handle handle, const std::vector<ChipId>& chips);
  void copy(Handle handle, ChipId from, ChipId to);
  void free(Handle handle) { free(std::vector{handle}); }
  void free(const std::vector<Handle>& handles);
  // These chips lose what is in all their buffers.
  void wipe(const std::vector<ChipId>& chips) { ask_all(command::Wipe{chips}); }

  // The folder is one of the lead's host. Gives the files that were written, and throws
  // std::runtime_error if one could not be.
  std::vector<FileSum> save(const command::Save& order);
  void restore(const command::Restore& order);

  // Returns the results. An update keeps its parameter's handle. The others get new handles, or
  // take over the one at their place in `reuse`, if that has their shape.
  std::vector<Handle> execute(int program, const std::vector<Handle>& arguments,
                              const Grant& grant = {}, const std::vector<Handle>& reuse = {},
                              const Regrant& regrant = {});

  // A hash of these buffers on all chips, in hexadecimal.
  std::string digest(const std::vector<Handle>& handles);
  std::vector<uint64_t> hashes(const std::vector<Handle>& handles);  // By chip.
  // Since the start, over all processes.
  PodUsage usage();

  // The lead must not stay away from the other processes for long: it waits here instead.
  void idle_until(ChipProcess::Clock::time_point end) { own_.idle_until(end); }
  void idle_during(const std::function<void()>& work) { own_.idle_during(work); }
  // Names the step in the message of a job that hangs.
  void set_step(std::optional<int64_t> step) { own_.watchdog().set_step(step); }

 private:
  struct Access {
    std::vector<int> direct;      // The processes that see a folder.
    std::vector<ChipId> relayed;  // The chips of the others.
  };

  std::vector<Reply> start(const LinkBytes& traffic);
  // These give a reply for every process, which is empty if it was not asked.
  std::vector<Reply> ask_all(const Command& command);
  std::vector<Reply> ask(const std::vector<int>& processes, const Command& command);
  std::vector<Reply> ask_each(const std::vector<int>& processes,
                              const std::function<const Command&(int process)>& command_for);
  void put(const std::vector<Handle>& handles, const std::vector<ChipId>& chips,
           std::vector<std::vector<Tensor>> values);
  void put(Handle handle, const std::vector<ChipId>& chips, std::vector<Tensor> values);
  Traffics count_traffic(const Executable& executable, const std::vector<Handle>& arguments);
  void save_relayed_rows(const command::Save& order, const StateArray& array,
                         const std::vector<ChipId>& chips, std::vector<FileSum>& files);
  void restore_relayed_rows(const BlockReader& reader, const StateArray& array, Handle handle,
                            const std::vector<ChipId>& chips);
  Access access_to(const std::filesystem::path& folder);
  const Shape& shape_of(Handle handle) const;
  void load_tables(const Grant& grant);
  std::optional<int64_t> run_until_pause(const Command& command, const Regrant& regrant);

  World& world_;
  Topology topology_;
  bool lead_has_chips_;
  Placement placement_;
  ChipProcess own_;
  std::vector<HostShare> hosts_;
  int programs_ = 0;
  int handles_ = 0;
  std::map<Handle, Shape> shapes_;
  std::shared_ptr<const Tables> healthy_;
  std::vector<std::shared_ptr<const Tables>> loaded_;
};

}  // namespace podemu
