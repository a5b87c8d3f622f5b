#pragma once

#include "ops/experts/mixture_of_experts.h"
#include "providers/cpu/epilogue.h"

namespace turnout::cpu {

/// One layer of every expert, each packed as a dense layer of its own.
class ExpertLayer {
 public:
  /// The layer's inputs must be constants, and have been checked against `shape`.
  ExpertLayer(const Node& node, size_t index, MixtureOfExperts::LayerShape shape, const Machine& machine,
              WeightStore& store);

  int64_t columns() const { return shape_.columns; }
  /// On all threads, unless it is called from one of the pool's tasks.
  void multiply(int64_t expert, const float* x, int64_t rows, float* y) const;

 private:
  struct Expert {
    std::shared_ptr<WeightedOperator> op;
    std::unique_ptr<Kernel> kernel;
  };

  MixtureOfExperts::LayerShape shape_;
  /// The shape that each kernel knows its weights by, without elements.
  Tensor weights_;
  std::vector<Expert> experts_;
};

}  // namespace turnout::cpu
