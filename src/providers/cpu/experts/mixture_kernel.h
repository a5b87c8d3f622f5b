#pragma once

#include "engine/kernel.h"
#include "providers/cpu/context.h"

namespace turnout::cpu {

/// Null unless the node is a mixture of experts on floats or halves, whose weights are constant.
std::unique_ptr<Kernel> make_mixture_kernel(const Node& node, const Machine& machine, WeightStore& weights);

}  // namespace turnout::cpu
