#pragma once

#include <string>
#include <variant>
#include <vector>

#include "chip/sparse/id_counts.h"
#include "ici/transport/transport.h"
#include "runtime/checkpoint/shard_file.h"
#include "runtime/checkpoint/sharding.h"
#include "runtime/exec/grant.h"
#include "runtime/exec/host_memory.h"
#include "runtime/program/program.h"

// What the lead asks of every chip process, itself included.

namespace podemu {

// Names a buffer that each chip holds. All of a job's state lives in these.
struct Handle {
  int id = 0;

  auto operator<=>(const Handle&) const = default;
  void serialize(auto& archive) { archive(id); }
};

namespace command {

// Given again, it starts the chips afresh on another wiring.
struct Start {
  Topology topology;
  Placement placement;
  void serialize(auto& archive) { archive(topology, placement); }
};

// The states of the fabric for the programs that follow. Only the lead solves for routes.
struct LoadTables {
  std::vector<std::shared_ptr<const Tables>> states;
  void serialize(auto& archive) { archive(states); }
};

// Programs are numbered in the order of loading.
struct Load {
  Program program;
  Precision precision = Precision::Default;
  void serialize(auto& archive) { archive(program, precision); }
};

struct Put {
  std::vector<Handle> handles;
  std::vector<ChipId> chips;                // All of this process.
  std::vector<std::vector<Tensor>> values;  // By chip, then handle.
  void serialize(auto& archive) { archive(handles, chips, values); }
};

struct PutZeros {
  Handle handle;
  Shape shape;
  void serialize(auto& archive) { archive(handle, shape); }
};

struct Execute {
  int program = 0;
  std::vector<Handle> arguments;
  std::vector<Handle> results;  // An update's is that of its parameter.
  Itineraries itineraries;
  void serialize(auto& archive) { archive(program, arguments, results, itineraries); }
};

// Comes before each Execute of a program whose lookups have exchanges.
struct Fit {
  int program = 0;
  Traffics traffics;
  void serialize(auto& archive) { archive(program, traffics); }
};

// After a pause, each chip goes on until it has done that many of the program's steps. It takes new
// itineraries, and the tables that were loaded last, only if all stand at the same step.
struct Continue {
  int64_t steps = 0;
  std::optional<Itineraries> itineraries;
  void serialize(auto& archive) { archive(steps, itineraries); }
};

// Each process answers for those chips that it has.
struct Get {
  Handle handle;
  std::vector<ChipId> chips;
  void serialize(auto& archive) { archive(handle, chips); }
};

struct Free {
  std::vector<Handle> handles;
  void serialize(auto& archive) { archive(handles); }
};

struct Hash {
  std::vector<Handle> handles;
  void serialize(auto& archive) { archive(handles); }
};

// Each process writes the blocks for which its chips come first among their replicas: one file, and
// one more for each group of tables.
struct Save {
  std::string folder;
  std::vector<StateArray> arrays;
  std::vector<Handle> state;  // By parameter.
  void serialize(auto& archive) { archive(folder, arrays, state); }
};

struct Restore {
  Save place;
  std::vector<FileSum> files;
  void serialize(auto& archive) { archive(place, files); }
};

// Whether this process sees the file, and could write beside it.
struct Look {
  std::string file;
  void serialize(auto& archive) { archive(file); }
};

// These chips lose what is in all their buffers.
struct Wipe {
  std::vector<ChipId> chips;
  void serialize(auto& archive) { archive(chips); }
};

struct Measure {
  void serialize(auto& /*archive*/) {}
};

struct Quit {
  void serialize(auto& /*archive*/) {}
};

}  // namespace command

// The fingerprints in checkpoints of users' programs hash a Load, so it must keep its place.
using Command =
    std::variant<command::Start, command::LoadTables, command::Load, command::Put,
                 command::PutZeros, command::Execute, command::Continue, command::Get,
                 command::Free, command::Hash, command::Save, command::Restore, command::Look,
                 command::Wipe, command::Measure, command::Quit, command::Fit>;

// The host's CPU time, for all threads.
struct CpuTime {
  double total_seconds = 0;
  double matrix_seconds = 0;  // Zero unless PODEMU_PROFILE is set.

  void serialize(auto& archive) { archive(total_seconds, matrix_seconds); }
};

// Each command fills the part that it has an answer for.
struct Reply {
  std::vector<Tensor> values;
  std::vector<uint64_t> hashes;  // By chip.
  Traffic traffic;
  CpuTime cpu;
  std::optional<HostShare> host;  // From the first process of each host.

  int64_t steps_begun = 0;  // Of a program, by the chip that is furthest.
  bool sees_file = false;
  std::vector<FileSum> files;
  std::string file_error;  // A disk that fails need not end the job.

  void serialize(auto& archive) {
    archive(values, hashes, traffic, cpu, host, steps_begun, sees_file, files, file_error);
  }
};

// These bytes pass only between processes of one job, which run one binary, and are never stored.
std::string encode(const Command& command);
std::string encode(const Reply& reply);
Command decode_command(std::string bytes);
Reply decode_reply(std::string bytes);

}  // namespace podemu
