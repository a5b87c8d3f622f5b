#include "ops/quantized/matmul_nbits.h"

#include <bit>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/registry.h"
#include "tensor/narrow_types.h"

namespace turnout {
namespace {

/// Older files have these inputs flattened, so only their sizes count.
void require_element_count(const Inference& node, size_t index, const Dim& count) {
  if (!node.has_input(index) || !provably_differ(product(node.shape(index)), count)) return;
  fail(ErrorCode::InvalidArgument, "input {} must have {} elements, but has shape {}", index, count.to_string(),
       to_string(node.shape(index)));
}

constexpr OperatorRow kMatMulNBitsOperators[] = {
    in_domain(kMicrosoftDomain, {"MatMulNBits", 1, {3, 6}, 1, make<MatMulNBits>}),
};

}  // namespace

OperatorTable matmul_nbits_operators() { return kMatMulNBitsOperators; }

MatMulNBits::MatMulNBits(NodeReader& node)
    : depth(node.integer("K")),
      columns(node.integer("N")),
      block_size(node.integer("block_size")),
      may_round_x(node.integer("accuracy_level", 0) == 4) {
  const int64_t written_bits = node.integer("bits", 4);
  require(written_bits >= 2 && written_bits <= 8, ErrorCode::InvalidGraph, "bits must be from 2 to 8, but is {}",
          written_bits);
  bits = static_cast<int>(written_bits);
  require(depth >= 0 && columns >= 0, ErrorCode::InvalidGraph, "K and N may not be negative");
  require(block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size)), ErrorCode::InvalidGraph,
          "block_size must be a power of two from 16 on, but is {}", block_size);
  require(!node.flag("weight_prepacked"), ErrorCode::NotImplemented,
          "weights that are packed for one of onnxruntime's providers are not supported");
}

int64_t MatMulNBits::blocks() const { return divide_up(depth, block_size); }

void MatMulNBits::infer(Inference& node) const {
  for (const Input index : {kX, kScales, kBias}) require_type(node, index, Types::Floating);
  require_type(node, kGroups, Types::Index);
  require(node.type(kWeights) == DataType::UInt8, ErrorCode::InvalidGraph, "the weights must be packed in uint8");
  const bool packs_zero_points = node.has_input(kZeroPoints) && node.type(kZeroPoints) == DataType::UInt8;
  if (!packs_zero_points) require_type(node, kZeroPoints, Types::Floating);

  Dims shape = node.shape(kX);
  require_least_rank(shape, 1);
  require_equal(shape.back(), depth, "the last axis of the input and K");
  shape.back() = columns;
  node.set_shape(0, std::move(shape));

  const Dim all_blocks = Dim(columns) * blocks();
  require_element_count(node, kWeights, all_blocks * (block_size / 8) * bits);
  require_element_count(node, kScales, all_blocks);
  require_element_count(node, kZeroPoints,
                        packs_zero_points ? Dim(columns) * divide_up(blocks() * bits, 8) : all_blocks);
  require_shape(node, kBias, {columns});
  if (node.has_input(kGroups) && node.shape(kGroups) != Dims{Dim(blocks()) * block_size})
    require_shape(node, kGroups, {depth});
}

Tensor MatMulNBits::zero_points(const Tensor* given) const {
  if (given != nullptr && given->type() != DataType::UInt8) return converted<float>(*given);
  Tensor result(DataType::Float32, {columns, blocks()});
  const int64_t column_bytes = divide_up(blocks() * bits, 8);
  for (int64_t column = 0, i = 0; column < columns; ++column) {
    for (int64_t block = 0, end = blocks(); block < end; ++block) {
      result.data<float>()[i++] = static_cast<float>(
          given != nullptr ? bit_field(given->data<uint8_t>() + column * column_bytes, block, bits) : 1 << (bits - 1));
    }
  }
  return result;
}

void MatMulNBits::evaluate(const Operands& operands) const {
  std::vector<int64_t> groups(depth);
  for (int64_t k = 0; k < depth; ++k) groups[k] = k / block_size;
  if (const Tensor* given = operands.optional_input(kGroups)) groups = to_integers(*given);
  for (int64_t k = 0; k < depth; ++k) groups[k] = normalize_index(groups[k], blocks());

  const Tensor x = converted<float>(operands.input(kX));
  const Tensor scales = converted<float>(operands.input(kScales));
  const Tensor zeros = zero_points(operands.optional_input(kZeroPoints));
  const Tensor* given_bias = operands.optional_input(kBias);
  const Tensor bias = given_bias != nullptr ? converted<float>(*given_bias) : Tensor();
  Tensor y = workspace<float>(operands.output());
  std::vector<float> weights(depth);
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t first_block = column * blocks();
    const uint8_t* codes = operands.input(kWeights).data<uint8_t>() + first_block * (block_size / 8 * bits);
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t at = first_block + groups[k];
      weights[k] = (static_cast<float>(bit_field(codes, k, bits)) - zeros.data<float>()[at]) * scales.data<float>()[at];
    }
    for (int64_t row = 0, rows = y.size() / columns; row < rows; ++row) {
      double sum = given_bias != nullptr ? bias.data<float>()[column] : 0;
      for (int64_t k = 0; k < depth; ++k) sum += static_cast<double>(x.data<float>()[row * depth + k]) * weights[k];
      y.data<float>()[row * columns + column] = static_cast<float>(sum);
    }
  }
  store(y, operands.output());
}

}  // namespace turnout
