#pragma once

#include "base/error.h"
#include "ops/graph_builder.h"

namespace turnout {

/// A FunctionOp with subgraphs. Its expansion needs no shape, so it always gives way, and placement and workers need
/// not know it. It stays only where it can never run, which is no error until its branch is taken.
struct RegionFunctionOp : FunctionOp {
  Traits traits() const final { return {.is_dynamic = true}; }

  void evaluate_dynamic(const DynamicOperands& /*operands*/) const final {
    fail(ErrorCode::InvalidArgument, "it cannot run on inputs of these shapes");
  }
};

}  // namespace turnout
