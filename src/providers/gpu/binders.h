#pragma once

#include "ops/convolution.h"
#include "ops/fused_attention.h"
#include "ops/gather.h"
#include "ops/generator.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/pad.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/slice.h"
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
