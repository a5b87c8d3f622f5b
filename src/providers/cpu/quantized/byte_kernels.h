#pragma once

#include "ops/nn/pooling.h"
#include "ops/quantized/linear.h"
#include "providers/cpu/cpu_operator.h"

namespace turnout::cpu {

Launch bind_kernel(const DynamicQuantizeLinear& op, const Machine& machine, const Operands& operands);

/// In channels-last, over one or two axes.
Launch bind_byte_max_pool(const Pool& pool, const Machine& machine, const Operands& operands);

}  // namespace turnout::cpu
