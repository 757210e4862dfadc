#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace podemu {

// The host instruction sets whose results can differ in their last bits, weakest first.
enum class InstructionSet : uint8_t { Baseline, Avx2, Avx512, Avx512Bf16, Amx };

std::string_view name(InstructionSet set);
std::optional<InstructionSet> parse_instruction_set(std::string_view name);

// The best set that ONEDNN_MAX_CPU_ISA allows.
InstructionSet allowed_instruction_set();
// NAME=VALUE, which holds a child to `set` too.
std::string variable_that_allows(InstructionSet set);
// The best set that this CPU has and ONEDNN_MAX_CPU_ISA allows.
InstructionSet best_instruction_set();

// Holds every kernel of this process to `set`, so that all of a job's hosts give the same bits.
// Call it before building the kernels that will run.
void limit_instruction_set(InstructionSet set);

// The best one, or the limit.
InstructionSet instruction_set_in_use();

// Whether oneDNN multiplies bf16 natively here. Otherwise the MXU multiplies rounded f32.
bool host_multiplies_bf16();

// The TPU has no subnormal numbers. While this lives, neither has the calling thread.
class FlushSubnormals {
 public:
  FlushSubnormals();
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace podemu
