#pragma once

#include <optional>

#include "providers/cpu/cpu_operator.h"
#include "providers/cpu/element_program.h"

namespace turnout::cpu {

/// An ElementChain in which any of the inputs, and the result, may be quantised. They are floats only within a tile.
struct ByteChain final : CpuOperator {
  void infer(Inference& node) const override;
  std::unique_ptr<Kernel> make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const override;

  /// If it is empty, the only input is the result.
  ElementProgram program;
  std::vector<std::optional<ByteScale>> input_scales;
  std::optional<ByteScale> result_scale;
};

}  // namespace turnout::cpu
