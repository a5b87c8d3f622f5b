#pragma once

#include "kernels/cases.h"

namespace turnout::testing {

/// For the kernels that only the CPU has.
std::vector<KernelCase> cpu_only_cases();

}  // namespace turnout::testing
