#include "providers/cpu/experts/expert_layer.h"

#include <bit>

#include "base/arithmetic.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "providers/cpu/matmul.h"
#include "providers/cpu/quantized/block_dense.h"
#include "tensor/narrow_types.h"

namespace turnout::cpu {
namespace {

using LayerShape = MixtureOfExperts::LayerShape;

/// One expert's part of `all`, where it lies.
ConstantPtr part_of(const Constant& all, int64_t expert, Shape shape) {
  const size_t bytes = element_count(shape) * element_size(all.type());
  return std::make_shared<const Constant>(all.type(), std::move(shape), std::span(all.mapped() + expert * bytes, bytes),
                                          nullptr);
}

/// Into zeros, with 4 or 8 bits.
void put_code(uint8_t* codes, int64_t index, int bits, int code) {
  codes[index * bits / 8] |= static_cast<uint8_t>(code << (index * bits % 8));
}

/// Brings a quantised layer into the form of MatMulNBits that has a kernel: whole blocks, of 4 or 8 bits.
class BlockConverter {
 public:
  BlockConverter(const Node& node, size_t index, LayerShape shape)
      : node_(node), op_(*node.as<MixtureOfExperts>()), index_(index), layer_(op_.layers[index]), shape_(shape) {
    format_.depth = shape.depth;
    format_.columns = shape.columns;
    format_.bits = std::max(layer_.bits, 4);
    format_.may_round_x = op_.may_round_x;
    // A column's one scale is repeated for blocks that are long enough to make that cheap.
    const int64_t block_size = op_.block_size != 0 ? op_.block_size : shape.depth % 256 == 0 ? 256 : 128;
    const auto whole_column = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(shape.depth)));
    format_.block_size = std::clamp<int64_t>(whole_column, 16, block_size);
    if (const Edge* given = node.input(layer_.zero_points)) zero_points_ = given->fact.constant->load();
  }

  std::shared_ptr<BlockDense> op(int64_t expert) const {
    auto dense = std::make_shared<BlockDense>();
    dense->format = format_;
    dense->scales = scales(expert);
    dense->zero_points = zero_points(expert);
    return dense;
  }

  ConstantPtr weights(int64_t expert) const {
    const Constant& all = *node_.input(layer_.weights)->fact.constant;
    const int64_t given_bytes = shape_.depth * layer_.bits / 8;
    const int64_t bytes = format_.blocks() * format_.block_size * format_.bits / 8;
    ConstantPtr given = part_of(all, expert, {shape_.columns, given_bytes});
    if (bytes == given_bytes && layer_.bits == format_.bits) return given;
    Tensor padded = zeros(DataType::UInt8, {shape_.columns, bytes});
    for (int64_t column = 0; column < shape_.columns; ++column) {
      const uint8_t* source = reinterpret_cast<const uint8_t*>(given->mapped()) + column * given_bytes;
      uint8_t* target = padded.data<uint8_t>() + column * bytes;
      if (layer_.bits == format_.bits) {
        std::copy_n(source, given_bytes, target);
        continue;
      }
      for (int64_t k = 0; k < shape_.depth; ++k) put_code(target, k, format_.bits, bit_field(source, k, layer_.bits));
    }
    return std::make_shared<const Constant>(std::move(padded));
  }

 private:
  ConstantPtr scales(int64_t expert) const {
    const int64_t blocks = op_.blocks(shape_.depth);
    ConstantPtr given = part_of(*node_.input(layer_.scales)->fact.constant, expert, {shape_.columns, blocks});
    if (blocks == format_.blocks()) return given;
    Tensor repeated(given->type(), {shape_.columns, format_.blocks()});
    copy_box(repeated.shape(), given->load(), {{1, 0}}, repeated);
    return std::make_shared<const Constant>(std::move(repeated));
  }

  ConstantPtr zero_points(int64_t expert) const {
    const Tensor* given = node_.input(layer_.zero_points) != nullptr ? &zero_points_ : nullptr;
    if (given == nullptr && layer_.bits == format_.bits) return nullptr;
    const int64_t blocks = format_.blocks();
    const int64_t bytes = divide_up(blocks * format_.bits, 8);
    Tensor packed = zeros(DataType::UInt8, {shape_.columns, bytes});
    for (int64_t column = 0; column < shape_.columns; ++column) {
      for (int64_t block = 0; block < blocks; ++block) {
        put_code(packed.data<uint8_t>() + column * bytes, block, format_.bits,
                 op_.zero_point(index_, shape_, given, expert, column, block));
      }
    }
    return std::make_shared<const Constant>(std::move(packed));
  }

  const Node& node_;
  const MixtureOfExperts& op_;
  size_t index_;
  const MixtureOfExperts::Layer& layer_;
  LayerShape shape_;
  MatMulNBits format_;
  Tensor zero_points_;
};

}  // namespace

ExpertLayer::ExpertLayer(const Node& node, size_t index, LayerShape shape, const Machine& machine, WeightStore& store)
    : shape_(shape) {
  const MixtureOfExperts::Layer& layer = node.as<MixtureOfExperts>()->layers[index];
  const Constant& all = *node.input(layer.weights)->fact.constant;
  const auto add_expert = [&](const std::shared_ptr<WeightedOperator>& op, const ConstantPtr& weights) {
    if (const Edge* biases = node.input(layer.bias)) {
      const Tensor bias =
          converted<float>(part_of(*biases->fact.constant, std::ssize(experts_), {shape.columns})->load());
      op->epilogue.bias.assign(bias.data<float>(), bias.data<float>() + bias.size());
    }
    Graph graph;
    const Node& dense =
        *graph.add_node(node.op_type, op, {graph.add_edge(), graph.add_edge({}, Fact::of(weights))}, {});
    experts_.push_back({op, op->make_kernel(dense, machine, store)});
    weights_ = Tensor::borrow(weights->type(), weights->shape(), nullptr);
  };

  if (layer.bits == 0) {
    for (int64_t expert = 0; expert < all.shape()[0]; ++expert) {
      const auto op = std::make_shared<Dense>();
      op->transposed_weights = true;
      op->weight_type = all.type();
      add_expert(op, part_of(all, expert, {shape.columns, shape.depth}));
    }
  } else {
    const BlockConverter converter(node, index, shape);
    for (int64_t expert = 0; expert < all.shape()[0]; ++expert) {
      const std::shared_ptr<BlockDense> op = converter.op(expert);
      add_expert(op, converter.weights(expert));
      // The kernel has packed them.
      op->scales = op->zero_points = nullptr;
    }
  }
  // Gives back the file's pages, which the parts could not.
  for (const size_t input : {layer.weights, layer.scales, layer.bias}) {
    if (node.input(input) != nullptr) node.input(input)->fact.constant->read_in_place([](const std::byte*) {});
  }
}

void ExpertLayer::multiply(int64_t expert, const float* x, int64_t rows, float* y) const {
  // Only the run knows the rows. Binding them takes a microsecond, and the product far longer.
  const Tensor input = Tensor::borrow(DataType::Float32, {rows, shape_.depth}, x);
  Tensor output = Tensor::borrow(DataType::Float32, {rows, shape_.columns}, y);
  const Tensor* const inputs[] = {&input, &weights_};
  Tensor* const outputs[] = {&output};
  const Launch launch = experts_[expert].kernel->bind({inputs, outputs});
  Tensor scratch(DataType::Float32, {launch.scratch_size});
  launch.run(scratch);
}

}  // namespace turnout::cpu
