#pragma once

#include <memory>

#include "engine/kernel.h"
#include "providers/cpu/context.h"

namespace turnout::cpu {

/// An operator that only this provider makes, out of standard ones. It has a kernel and no reference implementation:
/// its oracle is the nodes that it replaced.
struct CpuOperator : Operator {
  virtual std::unique_ptr<Kernel> make_kernel(const Node& node, const Machine& machine, WeightStore& weights) const = 0;
};

/// A kernel that packs nothing, and so is only a way to bind.
class SimpleKernel final : public Kernel {
 public:
  using Binder = std::function<Launch(const Operands&)>;
  SimpleKernel(std::string_view name, Binder binder) : name_(name), binder_(std::move(binder)) {}

  std::string_view name() const override { return name_; }
  Launch bind(const Operands& operands) const override { return binder_(operands); }

 private:
  std::string_view name_;
  Binder binder_;
};

}  // namespace turnout::cpu
