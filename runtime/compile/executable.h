#pragma once

#include <memory>
#include <string>
#include <vector>

#include "chip/kernel.h"
#include "chip/memory.h"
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
  };

  Home home = Home::Scratch;
  int64_t place = 0;
  Bytes size;
  std::string label;
  int first_step = 0;
  int last_step = 0;
  bool host_only = false;  // A copy that the emulator needs and a real chip would not.

  bool is_temporary() const { return home == Home::Scratch || home == Home::Arena; }
};

// A kernel, a collective, or with neither a wait on a semaphore. The host runs steps strictly in
// order. On the emulated chip a collective only starts at its place, and runs beside the steps that
// follow until one awaits it.
struct Step {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<const Schedule> schedule;
  bool uses_mxu = false;
  std::vector<int> inputs;  // Buffers.
  std::vector<int> outputs;
  std::vector<int> awaits;  // Earlier steps, all collectives.

  // The buffers in the arena that a collective works on: its input and output, or copies of them.
  int arena_input = 0;
  int arena_output = 0;
  int arena_work = 0;
  int schedule_number = 0;

  bool communicates() const { return schedule != nullptr; }
};

// A program made ready for a slice. The executor takes values from it, and the timeline takes time.
struct Executable {
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const Schedule>> schedules;  // Each once.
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

}  // namespace podemu
