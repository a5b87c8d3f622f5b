#pragma once

#include "kernels/cases.h"

namespace turnout::testing {

/// For the CPU's integer kernels.
std::vector<KernelCase> quantized_cases();

}  // namespace turnout::testing
