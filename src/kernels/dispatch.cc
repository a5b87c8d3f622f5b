#include "kernels/dispatch.h"

#include <algorithm>
#include <atomic>

namespace turnout {
namespace {

std::atomic<InstructionSet> widest_allowed = InstructionSet::Avx512;

/// The built-in also asks whether the system saves the wide registers.
InstructionSet widest_present() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("sse4.2")) return InstructionSet::Baseline;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2"))
    return InstructionSet::Sse4;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? InstructionSet::Avx512 : InstructionSet::Avx2;
#else
  return InstructionSet::Baseline;
#endif
}

}  // namespace

InstructionSet widest_instruction_set() { return std::max(widest_present(), widest_allowed.load()); }

void limit_instruction_set(InstructionSet widest) { widest_allowed = widest; }

void add_widest(const std::array<void (*)(VectorKernels&), 4>& variants, VectorKernels& kernels) {
  auto index = static_cast<size_t>(widest_instruction_set());
  while (variants[index] == nullptr) ++index;
  variants[index](kernels);
}

}  // namespace turnout
