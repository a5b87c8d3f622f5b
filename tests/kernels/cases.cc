#include "kernels/cases.h"

#include "ops/inference.h"

namespace turnout::testing {

std::vector<KernelCase> all_cases() {
  std::vector<KernelCase> cases;
  for (const auto& family : {elementwise_cases(), product_cases(), window_cases(), reduction_cases()}) {
    cases.insert(cases.end(), family.begin(), family.end());
  }
  return cases;
}

Shape shape_of(Builder& b, Edge* edge) {
  std::vector<Fact> declared;
  for (Edge* input : b.graph.inputs()) {
    const Shape& shape = b.inputs[declared.size()].tensor().shape();
    declared.push_back(input->fact);
    input->fact.shape = to_dims(shape);
  }
  infer_graph(b.graph, OnInvalidNode::Throw);
  Shape shape = to_shape(edge->fact.shape.value()).value();
  for (size_t i = 0; i < declared.size(); ++i) b.graph.inputs()[i]->fact = declared[i];
  return shape;
}

Edge* add_epilogue(Builder& b, Edge* x, const Shape& shape, size_t channel_axis) {
  Shape channels(shape.size() - channel_axis, 1);
  channels[0] = shape[channel_axis];
  if (b.chance(0.4)) x = b.op("Add", {b.weight(channels), x});
  if (b.chance(0.3)) x = b.op("Mul", {x, b.chance(0.5) ? b.weight(channels) : b.scalar(-0.7F)});
  if (b.chance(0.15)) x = b.op("Div", {x, b.scalar(3)});
  if (b.chance(0.15))
    x = b.op("Sub", b.chance(0.5) ? std::vector{x, b.weight(channels)} : std::vector{b.weight(channels), x});
  if (b.chance(0.4)) {
    // The first axis is mostly symbolic, so only binding can tell that this one broadcasts.
    Shape residual = shape;
    if (b.chance(0.3)) residual[0] = shape[0] == 1 && channel_axis != 0 ? 3 : 1;
    x = b.op("Add", {x, b.input(residual)});
  }
  if (b.chance(0.25)) x = b.op("Relu", {x});
  if (b.chance(0.2)) x = b.op("Clip", {x, b.scalar(-0.5F), b.scalar(1.5F)});
  if (b.chance(0.2)) return b.op("Gelu", {x});
  return b.chance(0.2) ? b.op("Mul", {x, b.op("HardSigmoid", {x})}) : x;
}

}  // namespace turnout::testing
