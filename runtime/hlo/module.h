#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/errors.h"
#include "ici/topology.h"
#include "runtime/hlo/scanner.h"

// XLA's HLO text, taken apart but not yet understood.

namespace podemu::hlo {

// A tuple is its arrays in order, however it is nested. A token has none.
struct Type {
  struct Array {
    Shape shape;
    Dims minor_to_major;  // Only `bitcast` depends on it.
  };

  std::vector<Array> arrays;
  std::vector<int> element_ends;  // In `arrays`, for each element of a tuple.
  std::string_view unsupported;  // An element type or a kind of shape that it has, and we have not.
};

struct Instruction {
  std::string_view name;
  Type type;
  std::string_view opcode;
  std::vector<int> operands;  // Earlier instructions.
  std::string_view literal;   // Of a constant, or a parameter's number.
  Attributes attributes;
  std::vector<int> callees;  // Earlier computations, in the order of their use.
  int line = 0;
};

struct Computation {
  std::string_view name;
  std::vector<Instruction> instructions;
  std::vector<int> parameters;  // By number.
  int root = 0;

  const Instruction& operand(const Instruction& of, size_t which) const {
    return instructions[of.operands.at(which)];
  }
  // The instruction that it is a copy of, or else itself.
  int past_copies(int instruction) const;
};

// BadInput that says where already.
class PlacedError : public BadInput {
  using BadInput::BadInput;
};

// For each chip the device on it, given the chip of each device. None unless they are the chips
// from 0 up, each once.
std::optional<Dims> devices_by_chip(const std::vector<ChipId>& device_chips);

struct Module {
  std::string file;
  std::shared_ptr<const std::string> text;  // That all views point into.
  std::string_view name;
  Attributes attributes;
  std::vector<Computation> computations;
  int entry = 0;
  int64_t replicas = 1;
  int64_t partitions = 1;
  std::unordered_map<int64_t, std::string> sources;  // FILE:LINE, by stack frame.
  std::vector<ChipId> device_chips;  // Where each device is. If it is empty, device d is chip d.

  // These throw BadInput that names the line.
  static Module read(const std::filesystem::path& file);
  static Module parse(std::string text, std::string file);

  int64_t chips() const { return replicas * partitions; }
  // Throws BadInput unless they are each of its chips once.
  void place_devices(std::vector<ChipId> places);
  ChipId chip_of(ChipId device) const {
    return device_chips.empty() ? device : device_chips[device.value];
  }
  const Computation& main() const { return computations[entry]; }
  // JAX's name for it and the line of its source, as far as they are known.
  std::string label_of(const Instruction& instruction) const;
  // Does `work`, and adds the instruction's place to an error.
  auto at(const Instruction& instruction, auto work) const try {
    return work();
  } catch (const PlacedError&) {
    throw;
  } catch (const BadInput& error) {
    throw PlacedError("{}: {}", place_of(instruction), error.what());
  }

 private:
  std::string place_of(const Instruction& instruction) const;
};

}  // namespace podemu::hlo
