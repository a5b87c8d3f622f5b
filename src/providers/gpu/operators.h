#pragma once

#include <vector>

#include "ops/operator.h"
#include "providers/gpu/arguments.h"
#include "providers/gpu/driver.h"

// The operators that only this provider makes. They have no reference implementation: their oracle is the nodes they
// replaced.

namespace turnout::gpu {

/// Its inputs after the first two are an optional bias for each channel, and an optional residual of its result's
/// shape. The activation follows them.
struct OperatorWithEpilogue : Operator {
  static constexpr size_t kBias = 2;
  static constexpr size_t kResidual = 3;

  Activation activation;
};

/// MatMul, times alpha, of operands whose last two axes may be stored the other way round.
struct Product final : OperatorWithEpilogue {
  void infer(Inference& node) const override;

  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
};

struct Convolution final : OperatorWithEpilogue {
  void infer(Inference& node) const override { standard->infer(node); }

  /// A Conv or a ConvTranspose.
  OperatorPtr standard;
};

/// Neighbouring elementwise nodes, as one generated kernel.
struct ElementChain final : Operator {
  enum class Role {
    Strided,
    /// It has one element, which needs no strides.
    Single,
    /// The same, and its axes are not the result's either: a bound of Clip.
    Bound,
  };

  void infer(Inference& node) const override;

  std::vector<Role> roles;
  DataType result_type = DataType::Undefined;
  bool divides_integers = false;
  Source source;
};

}  // namespace turnout::gpu
