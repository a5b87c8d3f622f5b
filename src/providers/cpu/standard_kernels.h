#pragma once

#include "engine/kernel.h"
#include "ops/einsum.h"
#include "ops/fused_attention.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/slice.h"
#include "providers/cpu/context.h"

// Vector kernels for shared operators on floats. Each hands the shapes that it has no code for to the plain evaluator.

namespace turnout::cpu {

Launch bind_kernel(const FusedAttention& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const Softmax& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const LayerNormalization& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const GroupNormalization& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const Reduce& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const GlobalPool& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const Einsum& op, const Machine& machine, const Operands& operands);
/// For any type.
Launch bind_kernel(const Transpose& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const Concat& op, const Machine& machine, const Operands& operands);
Launch bind_kernel(const Split& op, const Machine& machine, const Operands& operands);

/// Null unless the weights are constant, and the layer has ONNX's default functions and layout, and no peepholes.
std::unique_ptr<Kernel> make_recurrent_kernel(const Node& node, const Machine& machine, WeightStore& weights);

}  // namespace turnout::cpu
