#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/hlo/module.h"
#include "runtime/program/builder.h"

// What the files in ops/ have in common. Each has the rules by which some of HLO's ops become ours.

namespace podemu::hlo {

using Values = std::vector<Value>;  // The arrays of one instruction.

class Importer;

// One instruction, with its operands. All that is asked of it is checked, and throws BadInput.
struct Site {
  Importer& importer;
  const Computation& computation;
  const Instruction& instruction;
  std::vector<const Values*> operands;

  ProgramBuilder& builder() const;
  const Attributes& attributes() const { return instruction.attributes; }
  const Shape& shape(size_t which = 0) const;
  // The array that an operand is.
  const Value& operator[](size_t which) const;
  // Those of all operands.
  Values arrays() const;
  const Computation& callee(size_t which = 0) const;
  // The only one in its attribute `dimensions`.
  int64_t dimension() const;
};

using Rule = Values (*)(const Site&);
using Rules = std::map<std::string_view, Rule, std::less<>>;

// These work on each element for itself, and so on arrays of any shape.
Rules elementwise_rules();
Rules shape_rules();
Rules indexing_rules();
Rules product_rules();
Rules reduction_rules();
Rules sort_rules();
Rules collective_rules();
Rules control_rules();

// The array, computed and stored here, whatever reads it later.
Value fenced(const Value& x, const Values& after = {});

// A custom call goes by its target.
std::string_view rule_name(const Instruction& instruction);

// Of a scalar computation that is one reducer of its two parameters.
std::optional<Function> reducer_in(const Computation& computation);

// What the importers of a module's programs share.
struct Session {
  struct Summary {
    double instructions = 0;  // With those of its callees.
    bool communicates = false;
    bool multiplies = false;

    void add(const Summary& other) {
      instructions += other.instructions;
      communicates |= other.communicates;
      multiplies |= other.multiplies;
    }
  };

  const Module& module;
  int chips = 1;
  std::vector<Summary> summaries;  // By computation.
  std::set<std::string> caveats;
  int64_t work = 0;
  int depth = 0;
};

// Adds computations to one program: the module's own, or that of a loop or a branch.
class Importer {
 public:
  explicit Importer(Session& session) : session_(session), builder_(session.chips) {}

  Session& session() const { return session_; }
  ProgramBuilder& builder() { return builder_; }

  // These give its root, or all its instructions. A scalar computation may be given arrays of
  // one shape, for each of whose elements it then holds.
  Values call(const Computation& computation, const std::vector<Values>& arguments);
  Values map(const Computation& computation, const Values& arguments);
  std::vector<Values> trace(const Computation& computation, const std::vector<Values>& arguments,
                            bool on_arrays);

  // The value of a scalar that follows from constants in a few steps.
  std::optional<double> known(const Value& scalar);
  // With all such small arrays as constants, and optimized.
  Program finish();

 private:
  Values evaluate(const Site& site, const std::vector<Values>& arguments, bool on_arrays);
  void find_foldable();

  Session& session_;
  ProgramBuilder builder_;
  std::vector<int> steps_from_constants_;  // By node. Negative if it is not to be folded.
  std::map<int, double> known_;
};

}  // namespace podemu::hlo
