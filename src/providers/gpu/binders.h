#pragma once

#include "ops/attention/fused_attention.h"
#include "ops/math/reduction.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generator.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/slice.h"
#include "providers/gpu/call.h"
#include "providers/gpu/operators.h"

// Each works out the calls for one operator and one set of shapes.

namespace turnout::gpu {

Launch bind_kernel(const ElementChain& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Product& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const FusedAttention& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Convolution& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Pool& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Reduce& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const GlobalPool& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Softmax& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const LayerNormalization& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Transpose& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Slice& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Split& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Concat& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Expand& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const BlockShuffle& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const ConstantOfShape& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Range& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Pad& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Tile& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const Resize& op, GpuDevice& device, const Operands& operands);

Launch bind_kernel(const Gather& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const GatherElements& op, GpuDevice& device, const Operands& operands);
Launch bind_kernel(const GatherND& op, GpuDevice& device, const Operands& operands);

/// Adds the parameters of EPILOGUE.
Call& add_epilogue(Call& call, const OperatorWithEpilogue& op, const Operands& operands);

}  // namespace turnout::gpu
