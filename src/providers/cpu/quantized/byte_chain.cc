#include "providers/cpu/quantized/byte_chain.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "providers/cpu/element_chain.h"

namespace turnout::cpu {
namespace {

constexpr int64_t kByteTile = 1024;

void run_byte_tile(const ByteChain& op, const VectorKernels& vector, const Operands& operands, int64_t first,
                   int64_t count) {
  const size_t inputs = op.input_scales.size();
  float* tiles = thread_scratch((inputs + 1) * kByteTile);
  float* result = op.result_scale ? tiles + inputs * kByteTile : operands.output().data<float>() + first;
  ElementSource sources[ElementProgram::kMaxInputs];
  for (size_t i = 0; i < inputs; ++i) {
    const std::optional<ByteScale>& scale = op.input_scales[i];
    float* tile = op.program.empty() ? result : tiles + i * kByteTile;
    if (scale) vector.dequantize(operands.input(i).data<uint8_t>() + first, count, *scale, tile);
    sources[i] = {scale ? tile : operands.input(i).data<float>() + first};
  }
  if (!op.program.empty()) op.program.run(vector, std::span(sources, inputs), result, 0, 1, count);
  if (!op.result_scale) return;
  vector.quantize(op.program.empty() ? sources[0].data : result, count, *op.result_scale,
                  operands.output().data<uint8_t>() + first);
}

Launch bind_byte_tiles(const ByteChain& op, const Machine& machine, const Operands& operands) {
  return {[&op, &machine, operands](Tensor& /*scratch*/) {
    machine.pool->run_ranges(operands.output().size(), kStreamingCost + op.program.cost(),
                             [&](int64_t begin, int64_t end) {
                               for (; begin < end; begin += kByteTile)
                                 run_byte_tile(op, machine.vector, operands, begin, std::min(kByteTile, end - begin));
                             });
  }};
}

/// Whole tensors become floats, one after the other in the scratch.
Launch bind_byte_broadcast(const ByteChain& op, const Machine& machine, const Operands& operands) {
  std::vector<const Shape*> shapes;
  int64_t floats = operands.output().size();
  for (const Tensor* input : operands.inputs) {
    shapes.push_back(&input->shape());
    floats = checked_add(floats, input->size());
  }
  const auto run = [&op, &machine, operands, loop = BroadcastLoop(shapes, operands.output().shape())](Tensor& scratch) {
    float* next = scratch.data<float>();
    const float* inputs[ElementProgram::kMaxInputs];
    for (size_t i = 0; i < op.input_scales.size(); ++i) {
      const Tensor& x = operands.input(i);
      const std::optional<ByteScale>& scale = op.input_scales[i];
      inputs[i] = scale ? next : x.data<float>();
      if (!scale) continue;
      machine.pool->run_ranges(x.size(), kStreamingCost, [&](int64_t begin, int64_t end) {
        machine.vector.dequantize(x.data<uint8_t>() + begin, end - begin, *scale, next + begin);
      });
      next += x.size();
    }
    Tensor& y = operands.output();
    loop.run(machine, op.program, inputs, op.result_scale ? next : y.data<float>());
    if (!op.result_scale) return;
    machine.pool->run_ranges(y.size(), kStreamingCost, [&](int64_t begin, int64_t end) {
      machine.vector.quantize(next + begin, end - begin, *op.result_scale, y.data<uint8_t>() + begin);
    });
  };
  return {run, floats};
}

}  // namespace

void ByteChain::infer(Inference& node) const {
  node.set_type(0, !result_scale ? DataType::Float32 : result_scale->is_signed ? DataType::Int8 : DataType::UInt8);
  ElementChain().infer(node);
}

std::unique_ptr<Kernel> ByteChain::make_kernel(const Node& /*node*/, const Machine& machine,
                                               WeightStore& /*weights*/) const {
  return std::make_unique<SimpleKernel>("quantized elementwise", [this, &machine](const Operands& operands) {
    const auto is_whole = [&](const Tensor* input) { return input->size() == operands.output().size(); };
    return (std::ranges::all_of(operands.inputs, is_whole) ? bind_byte_tiles : bind_byte_broadcast)(*this, machine,
                                                                                                    operands);
  });
}

}  // namespace turnout::cpu
