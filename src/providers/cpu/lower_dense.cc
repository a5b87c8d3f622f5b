#include <algorithm>

#include "ops/matmul.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "providers/cpu/lowering.h"
#include "providers/cpu/matmul.h"

namespace turnout::cpu {
namespace {

/// Gemm's C may not enlarge the product, as an Add would let it. So it must provably fit.
bool fits_product(const Fact& c, const Dims& product) {
  if (!c.shape || c.shape->size() > product.size()) return false;
  return std::equal(c.shape->rbegin(), c.shape->rend(), product.rbegin(), [](const Dim& size, const Dim& wanted) {
    return size == 1 || size == wanted || !size.is_constant();
  });
}

void lower_gemm(Graph& graph, Node& node, const Gemm& gemm) {
  Edge* a = node.input(0);
  Edge* c = node.input(2);
  if ((gemm.transpose_a && !a->fact.has_rank(2)) || !node.output()->fact.shape) return;
  if (c != nullptr && !fits_product(c->fact, *node.output()->fact.shape)) return;
  const auto scaled = [&](Edge* edge, float factor) {
    if (factor == 1) return edge;
    return insert_node(graph, node, "Mul", std::make_shared<Binary>(BinaryKind::Mul),
                       {edge, graph.add_constant(make_scalar(factor))});
  };
  if (gemm.transpose_a)
    a = insert_node(graph, node, "Transpose", std::make_shared<Transpose>(std::vector<int64_t>{1, 0}), {a});
  auto dense = std::make_shared<Dense>();
  dense->transposed_weights = gemm.transpose_b;
  Edge* result = scaled(insert_node(graph, node, "Gemm", std::move(dense), {a, node.input(1)}), gemm.alpha);
  if (c != nullptr && gemm.beta != 0) {
    result = insert_node(graph, node, "Add", std::make_shared<Binary>(BinaryKind::Add), {result, scaled(c, gemm.beta)});
  }
  graph.replace_uses(node.output(), result);
}

void lower_product(Graph& graph, Node& node) {
  const auto* gemm = node.as<Gemm>();
  if ((gemm == nullptr && node.as<MatMul>() == nullptr) || !node.output()->fact.is_float_tensor()) return;
  if (!node.input(1)->fact.has_rank(2)) return;
  if (gemm != nullptr) return lower_gemm(graph, node, *gemm);
  replace_node(graph, node, "MatMul", std::make_shared<Dense>(), node.inputs());
}

}  // namespace

void make_dense_layers(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { lower_product(graph, node); });
}

}  // namespace turnout::cpu
