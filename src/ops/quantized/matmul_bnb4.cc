#include "base/arithmetic.h"
#include "base/error.h"
#include "ops/graph_builder.h"
#include "ops/registry.h"

namespace turnout {
namespace {

/// What the 16 codes of bitsandbytes stand for, as fractions of a block's largest size.
std::vector<float> bnb_code_book(bool is_normal_float) {
  if (is_normal_float) {
    return {-1,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
            0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1};
  }
  std::vector<float> book;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float size : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) book.push_back(sign * size / 12);
  }
  return book;
}

/// Inputs: x, the codes of an [N, K] matrix with the first of two in a byte's high bits, and each block's scale.
struct MatMulBnb4 final : FunctionOp {
  explicit MatMulBnb4(NodeReader& node)
      : depth(node.integer("K")),
        columns(node.integer("N")),
        block_size(node.integer("block_size")),
        quant_type(node.integer("quant_type")),
        transposes(node.flag("transB", true)) {
    require(depth > 0 && columns > 0 && block_size > 0, ErrorCode::InvalidGraph,
            "K, N and block_size must be positive");
    require(quant_type == 0 || quant_type == 1, ErrorCode::InvalidGraph, "quant_type must be 0 or 1, but is {}",
            quant_type);
  }

  std::vector<Edge*> expand(GraphBuilder& g) const override {
    require(g.input(1)->fact.type == DataType::UInt8, ErrorCode::InvalidGraph, "the weights must be packed in uint8");
    const int64_t count = checked_multiply(depth, columns);
    const int64_t blocks = divide_up(count, block_size);
    require_equal(product(GraphBuilder::shape_of(g.input(1))), divide_up(count, 2),
                  "the bytes given and those of N * K codes");
    require_equal(product(GraphBuilder::shape_of(g.input(2))), blocks, "the numbers of scales and of blocks");
    const std::vector<float> book = bnb_code_book(quant_type == 1);
    std::vector<float> pairs;
    for (size_t byte = 0; byte < 256; ++byte) pairs.insert(pairs.end(), {book[byte >> 4], book[byte & 15]});
    Edge* table = g.reshape(g.constant(make_vector(pairs)), {256, 2});
    Edge* levels = g.reshape(g.op("Gather", {table, g.cast(g.input(1), DataType::Int32)}), {-1});
    const int64_t lacking = checked_multiply(blocks, block_size) - 2 * divide_up(count, 2);
    if (lacking != 0) levels = g.op("Pad", {levels, g.integers({0, lacking})});
    Edge* scales = g.reshape(g.cast(g.input(2), DataType::Float32), {blocks, 1});
    Edge* weights = g.reshape(g.op("Mul", {g.reshape(levels, {blocks, block_size}), scales}), {-1});
    weights = g.cast(g.reshape(g.slice(weights, 0, 0, count), {columns, depth}), g.input(0)->fact.type);
    return {g.op("MatMul", {g.input(0), transposes ? g.transpose(weights, {1, 0}) : weights})};
  }

  int64_t depth;
  int64_t columns;
  int64_t block_size;
  int64_t quant_type;
  bool transposes;
};

constexpr OperatorRow kMatMulBnb4Operators[] = {
    in_domain(kMicrosoftDomain, {"MatMulBnb4", 1, 3, 1, make<MatMulBnb4>}),
};

}  // namespace

OperatorTable matmul_bnb4_operators() { return kMatMulBnb4Operators; }

}  // namespace turnout
