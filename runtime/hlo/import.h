#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/hlo/module.h"
#include "runtime/program/program.h"

namespace podemu::hlo {

struct Imported {
  Program program;  // Its parameters and results are the arrays of the entry's, in order.
  std::vector<std::string> caveats;  // Where its time, or what it does, falls short of the module.
};

// They must be the module's, or any number if that has one: then each runs a copy.
void require_chips(const Module& module, int chips);

// `updates` are the parameters that results take over, by result. Throws BadInput, which lists all
// that is unsupported.
Imported to_program(const Module& module, int chips, const std::map<int, int>& updates = {});

}  // namespace podemu::hlo
