#include "chip/host_cpu.h"

#include <oneapi/dnnl/dnnl.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "base/errors.h"
#include "base/text.h"

namespace podemu {
namespace {

struct SetFacts {
  std::string_view name;
  dnnl_cpu_isa_t onednn;
  std::string_view cap;
};

constexpr std::array<SetFacts, 5> kSets{
    {{"baseline", dnnl_cpu_isa_sse41, "SSE41"},
     {"AVX2", dnnl_cpu_isa_avx2, "AVX2"},
     {"AVX-512", dnnl_cpu_isa_avx512_core, "AVX512_CORE"},
     {"AVX-512 with bf16", dnnl_cpu_isa_avx512_core_bf16, "AVX512_CORE_BF16"},
     {"AMX", dnnl_cpu_isa_avx512_core_amx, "AVX512_CORE_AMX"}}};

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;  // Flush to zero, and denormals are zero.
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

InstructionSet cpu_instruction_set() {
  // What Highway's targets are compiled with.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("aes") &&
                        __builtin_cpu_supports("pclmul");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (!has_avx2) return InstructionSet::Baseline;
  if (!has_avx512) return InstructionSet::Avx2;
  if (__builtin_cpu_supports("avx512bf16") == 0) return InstructionSet::Avx512;
  constexpr unsigned kAmxBf16 = 1U << 22;
  std::array<unsigned, 4> registers{};
  __get_cpuid_count(7, 0, registers.data(), &registers[1], &registers[2], &registers[3]);
  return (registers[3] & kAmxBf16) != 0 ? InstructionSet::Amx : InstructionSet::Avx512Bf16;
}
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;
uint64_t float_mode() { return __builtin_aarch64_get_fpcr64(); }
void set_float_mode(uint64_t mode) { __builtin_aarch64_set_fpcr64(mode); }

InstructionSet cpu_instruction_set() { return InstructionSet::Baseline; }
#else
#error "podemu runs on x86-64 and arm64"
#endif

std::atomic<InstructionSet> agreed_set = InstructionSet::Amx;

}  // namespace

InstructionSet allowed_instruction_set() {
  const char* setting = std::getenv("ONEDNN_MAX_CPU_ISA");
  const std::string cap = lowercase(setting != nullptr ? setting : "");
  if (cap == "sse41" || cap == "avx") return InstructionSet::Baseline;
  if (cap.starts_with("avx2")) return InstructionSet::Avx2;
  if (cap == "avx512_core" || cap == "avx512_core_vnni") return InstructionSet::Avx512;
  return cap == "avx512_core_bf16" ? InstructionSet::Avx512Bf16 : InstructionSet::Amx;
}

std::string_view name(InstructionSet set) { return kSets[static_cast<size_t>(set)].name; }

std::optional<InstructionSet> parse_instruction_set(std::string_view name) {
  const auto* found = std::ranges::find(kSets, name, &SetFacts::name);
  if (found == kSets.end()) return std::nullopt;
  return static_cast<InstructionSet>(found - kSets.begin());
}

std::string variable_that_allows(InstructionSet set) {
  return fmt::format("ONEDNN_MAX_CPU_ISA={}",
                     kSets[static_cast<size_t>(std::min(set, allowed_instruction_set()))].cap);
}

// Asking oneDNN instead would fix its choice before the job's hosts have agreed on one.
InstructionSet best_instruction_set() {
  static const InstructionSet best = std::min(cpu_instruction_set(), allowed_instruction_set());
  return best;
}

void limit_instruction_set(InstructionSet set) {
  if (set < best_instruction_set()) {
    check(dnnl_set_max_cpu_isa(kSets[static_cast<size_t>(set)].onednn) == dnnl_success,
          "oneDNN has not chosen an instruction set yet");
  }
  agreed_set = set;
}

InstructionSet instruction_set_in_use() {
  return std::min(best_instruction_set(), agreed_set.load());
}

bool host_multiplies_bf16() { return instruction_set_in_use() >= InstructionSet::Avx512Bf16; }

FlushSubnormals::FlushSubnormals() : saved_(float_mode()) { set_float_mode(saved_ | kFlushBits); }

FlushSubnormals::~FlushSubnormals() { set_float_mode(saved_); }

}  // namespace podemu
