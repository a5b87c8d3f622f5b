#pragma once

#include <map>
#include <string>

#include "ops/operator.h"

namespace turnout {

class NodeReader;

struct Einsum final : Operator {
  /// One for each axis: its letter; or, under the ellipsis, its distance from the ellipsis's end as a negative number.
  using Labels = std::vector<int>;

  struct Equation {
    Dims shape_of(const Labels& labels) const {
      Dims shape;
      for (const int label : labels) shape.push_back(sizes.at(label));
      return shape;
    }

    std::vector<Labels> inputs;
    Labels output;
    std::map<int, Dim> sizes;
  };

  explicit Einsum(NodeReader& node);
  void infer(Inference& node) const override;
  void evaluate(const Operands& operands) const override;

  /// Throws if the shapes do not fit the terms.
  Equation resolve(const std::vector<Dims>& shapes) const;

  /// Each has its ellipsis, if any, as a single dot.
  std::vector<std::string> terms;
  std::string result;
};

}  // namespace turnout
