#pragma once

#include "kernels/cases.h"

namespace turnout::testing {

/// For the CPU's kernels of language models.
std::vector<KernelCase> decoder_cases();

}  // namespace turnout::testing
