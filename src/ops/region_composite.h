#pragma once

#include "base/error.h"
#include "ops/recipe.h"

namespace turnout {

/// A Composite with subgraphs. Its recipe needs no shape, so it always gives way, and placement and workers need not
/// know it. It stays only where it can never run, which is no error until its branch is taken.
struct RegionComposite : Composite {
  Traits traits() const final { return {.is_dynamic = true}; }

  void evaluate_dynamic(const DynamicOperands& /*operands*/) const final {
    fail(ErrorCode::InvalidArgument, "it cannot run on inputs of these shapes");
  }
};

}  // namespace turnout
