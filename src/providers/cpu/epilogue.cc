#include "providers/cpu/epilogue.h"

#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "providers/cpu/element_chain.h"

namespace turnout::cpu {

void WeightedOperator::infer(Inference& node) const {
  Dims shape = product_shape(node.shape(0), node.shape(1));
  node.set_shape(0, node.has_input(kResidual) ? broadcast_shapes(shape, node.shape(kResidual)) : std::move(shape));
}

WeightedKernel::WeightedKernel(const WeightedOperator& op, const Machine& machine)
    : op_(op), machine_(machine), bias_(op.epilogue.bias) {
  if (!bias_.empty()) bias_.resize(bias_.size() + machine.vector.lanes);
  using Operand = ElementProgram::Operand;
  const Clamp& clamp = op.epilogue.clamp;
  const Operand sum = separate_finish_.append({ElementOp::Add}, Operand::input(0), Operand::input(1));
  separate_finish_.append(op.epilogue.activation,
                          separate_finish_.append({ElementOp::Clamp, clamp.low, clamp.high}, sum));
}

void WeightedKernel::pack_if_constant(const Node& node, WeightStore& store) {
  const ConstantPtr& constant = node.input(1)->fact.constant;
  if (constant == nullptr) return;
  const Shape& shape = constant->shape();
  packed_ = store.pack(constant, op_.epilogue.scale.empty() ? shared_layout() : 0, packed_size(shape),
                       [&](const float* source, float* target) { pack(source, shape, target); });
}

Launch WeightedKernel::bind(const Operands& operands) const {
  const Shape& x = operands.input(0).shape();
  const Shape& weights = operands.input(1).shape();
  const Shape& y = operands.output().shape();
  const Tensor* residual = operands.optional_input(WeightedOperator::kResidual);
  const Shape shape = residual == nullptr ? y : to_shape(op_.product_shape(to_dims(x), to_dims(weights))).value();
  std::optional<BroadcastLoop> separate;
  if (residual != nullptr && (shape != y || residual->shape() != y))
    separate.emplace(std::vector{&shape, &residual->shape()}, y);

  // The scratch holds the weights if they are packed in each run, then the product if it is not the result.
  constexpr auto kLine = static_cast<int64_t>(kAlignment / sizeof(float));
  const int64_t product_at = packed_ == nullptr ? round_up(packed_size(weights), kLine) : 0;
  const int64_t rest_at = product_at + (separate ? round_up(element_count(shape), kLine) : 0);
  Product product = bind_product(x, weights, shape);
  auto run = [=, this, multiply = std::move(product.run), separate = std::move(separate)](Tensor& memory) {
    float* scratch = memory.data<float>();
    if (packed_ == nullptr) pack(operands.input(1).data<float>(), operands.input(1).shape(), scratch);
    float* output = operands.output().data<float>();
    const Buffers buffers = {.x = operands.input(0).data<float>(),
                             .weights = packed_ != nullptr ? packed_.get() : scratch,
                             .bias = bias_.empty() ? nullptr : bias_.data(),
                             .y = separate ? scratch + product_at : output,
                             .scratch = scratch + rest_at};
    const float* addend = residual != nullptr ? residual->data<float>() : nullptr;
    const ElementProgram& activation = op_.epilogue.activation;
    if (!separate) return multiply(buffers, {addend, op_.epilogue.clamp, activation.empty() ? nullptr : &activation});
    multiply(buffers, {});
    const float* inputs[] = {buffers.y, addend};
    separate->run(machine_, separate_finish_, inputs, output);
  };
  return {std::move(run), checked_add(rest_at, product.scratch_size)};
}

void finish_rows(const VectorKernels& vector, const Finish& finish, int64_t start, int64_t count, float* y) {
  const ElementSource source = {y + start};
  if (finish.residual != nullptr)
    vector.map_block({ElementOp::Add}, {source, {finish.residual + start}, y + start, 0, 1, count});
  if (finish.clamp.is_active()) {
    vector.map_block({ElementOp::Clamp, finish.clamp.low, finish.clamp.high}, {source, source, y + start, 0, 1, count});
  }
  if (finish.activation != nullptr) finish.activation->run(vector, {&source, 1}, y + start, 0, 1, count);
}

}  // namespace turnout::cpu
