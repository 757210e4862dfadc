#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chip/kernel.h"
#include "chip/memory.h"
#include "chip/sparse/id_counts.h"
#include "ici/collectives/schedule.h"
#include "ici/topology.h"
#include "runtime/program/program.h"

namespace podemu {

struct Buffer {
  enum class Home : uint8_t {
    Parameter,    // The handle passed as argument number `place`.
    Result,       // The handle made for result number `place`.
    Constant,     // Executable::constants[place], which chips share.
    PartitionId,  // The chip's id.
    Scratch,      // At offset `place` of the chip's private memory.
    Arena,        // At offset `place` of its arena, where other chips can read it.
    Varying,      // The same, with the size and place that fit_exchanges gives it for each step.
  };

  Home home = Home::Scratch;
  int64_t place = 0;
  Bytes size;
  std::string label;
  int first_step = 0;
  int last_step = 0;
  bool host_only = false;  // No part of the chip's HBM, such as a copy for the emulator's sake.

  bool is_temporary() const { return home >= Home::Scratch; }
};

struct Executable;

// The programs inside a loop or a branch. It takes as long as the slowest, that many times.
struct Nested {
  std::vector<std::shared_ptr<const Executable>> programs;
  int64_t repeats = 1;
};

// A lookup in embedding tables, with its update.
struct LookupSite {
  std::shared_ptr<const TableLayout> layout;
  op::Sparse::Parameters parameters;
};

struct SparseStep {
  SparseStage stage;
  int lookup = 0;  // None for Create.
};

// A kernel, a collective, or with neither a wait on a semaphore. The host runs steps strictly in
// order. On the emulated chip a collective only starts at its place, and runs beside the steps that
// follow until one awaits it. So do the steps that are aside, one after the other.
struct Step {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<const Schedule> schedule;
  bool uses_mxu = false;
  std::vector<int> inputs;  // Buffers.
  std::vector<int> outputs;
  std::vector<int> awaits;  // Earlier steps, none of them on the TensorCores.
  Nested nested;
  std::optional<SparseStep> sparse;
  bool is_aside = false;  // On the SparseCores, or on the hosts and their network.

  // The buffers in the arena that a collective works on: its input and output, or copies of them.
  int arena_input = 0;
  int arena_output = 0;
  int arena_work = 0;
  int schedule_number = 0;
  std::string label;  // Of its last node.

  bool communicates() const { return schedule != nullptr; }
  bool uses_links() const { return communicates() && !is_aside; }
  bool is_exchange() const { return communicates() && sparse; }
  bool frees_tensor_cores() const { return communicates() || is_aside; }
};

// A program made ready for a slice. The executor takes values from it, and the timeline takes time.
struct Executable {
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const Schedule>>
      schedules;  // Each once. An exchange has an even one.
  std::vector<LookupSite> lookups;
  std::vector<Buffer> buffers;
  std::vector<Tensor> constants;
  std::vector<Shape> parameters;
  std::vector<Shape> results;
  std::vector<std::optional<int>> replaced_parameters;  // By result.
  std::vector<int> result_buffers;
  Bytes scratch_size;
  Bytes arena_size;

  // What is in HBM when it is fullest.
  std::vector<HbmUse> hbm_at_peak() const;
};

// Checks and rewrites a program, and gives each collective its algorithm. That takes routes, so the
// lead does it for all processes. Doing it again changes nothing. Throws BadInput.
Program prepare(const Program& program, const Topology& topology, const LinkSpeed& speed = {},
                Algorithm algorithm = Algorithm::Auto);

// Prepares the program too. The outcome depends on nothing but the arguments, so each process can
// compile for itself. `precision` is for the dots that name none.
Executable compile(const Program& program, const Topology& topology, Precision precision);

// Puts the exchanges of one step's ids in the place of those in a list of its schedules.
void replace_exchanges(const Executable& executable, const Traffics& traffics,
                       std::vector<std::shared_ptr<const Schedule>>& schedules);
// Makes it ready to run with those ids, and gives the size of the arena that it then needs.
Bytes fit_exchanges(Executable& executable, const Traffics& traffics);

}  // namespace podemu
