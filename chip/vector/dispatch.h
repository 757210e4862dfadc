#pragma once

#include <type_traits>

#include "chip/host_cpu.h"

namespace podemu {

// A variant is null if Highway did not compile it.
template <class Loop>
Loop for_instruction_set(Loop baseline, std::type_identity_t<Loop> avx2,
                         std::type_identity_t<Loop> avx512) {
  const InstructionSet set = instruction_set_in_use();
  if (set >= InstructionSet::Avx512 && avx512 != nullptr) return avx512;
  return set >= InstructionSet::Avx2 && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace podemu

// The variant of a function in Highway's namespaces that the job's hosts have agreed on.
#define PODEMU_DISPATCH(function)                                                \
  for_instruction_set(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                      HWY_CHOOSE_AVX3(function))
