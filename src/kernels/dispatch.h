#pragma once

#include <array>

// Highway's own dispatch lives in a shared library, which every package would then have to carry.

namespace turnout {

/// The widest first. The baseline is NEON on Arm, and scalar code on x86.
enum class InstructionSet { Avx512, Avx2, Sse4, Baseline };

/// The widest that the processor has, and that is not ruled out.
InstructionSet widest_instruction_set();
/// Rules out wider ones for later sessions, so that one machine can check all the code that it can run.
void limit_instruction_set(InstructionSet widest);

struct VectorKernels;

/// `variants` are in the order of InstructionSet, and null where one is not compiled.
void add_widest(const std::array<void (*)(VectorKernels&), 4>& variants, VectorKernels& kernels);

}  // namespace turnout

#define TURNOUT_VARIANTS(function) \
  { HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), &HWY_STATIC_DISPATCH(function) }
