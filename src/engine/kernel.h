#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "ops/operator.h"

namespace turnout {

/// A kernel, bound to shapes.
struct Launch {
  /// The output is input 0's memory as it stands, so nothing runs.
  static Launch view() { return {}; }
  /// Runs the operator's plain evaluator.
  static Launch plain(const Operator& op, const Operands& operands) {
    return {[&op, operands](float* /*scratch*/) { op.evaluate(operands); }};
  }

  bool is_view() const { return !run; }

  std::function<void(float* scratch)> run;
  /// The floats of working memory that `run` is given.
  int64_t scratch_size = 0;
};

/// One node's code and packed weights. It is immutable, and shared by all runs.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::string_view name() const = 0;
  /// False for a constant that the kernel has packed. That operand then has a shape, but no elements.
  virtual bool reads_input(size_t /*index*/) const { return true; }
  /// Does all that depends on shapes alone. The operands outlive the launch, but only shape inputs and constants have
  /// their elements yet: the others' addresses may change between runs. It is not called if every output is empty.
  virtual Launch bind(const Operands& operands) const = 0;
};

/// What a provider adds to the engine.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;
  /// Null leaves the node to its plain evaluator. The node outlives the kernel.
  virtual std::unique_ptr<Kernel> select(const Node& node) = 0;
};

}  // namespace turnout
