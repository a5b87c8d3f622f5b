#include <algorithm>

#include "ops/math/matmul.h"
#include "ops/tensor/movement.h"
#include "passes/folding.h"
#include "passes/lowering/epilogue.h"
#include "passes/match.h"
#include "passes/narrow_weights.h"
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

/// Takes the stored matrix in the place of its Cast or its Transpose.
void take_stored_weights(Graph& graph, Node& node) {
  if (node.as<Dense>() == nullptr) return;
  Edge* weights = node.input(1);
  bool is_transposed = node.as<Dense>()->transposed_weights;
  for (; weights->producer() != nullptr && widens_or_transposes(*weights->producer());
       weights = weights->producer()->input(0))
    is_transposed ^= weights->producer()->as<Transpose>() != nullptr;
  if (weights == node.input(1) || !weights->is_constant()) return;
  auto dense = std::make_shared<Dense>(*node.as<Dense>());
  dense->weight_type = weights->fact.type;
  dense->transposed_weights = is_transposed;
  node.op = std::move(dense);
  graph.set_input(node, 1, weights);
}

void make_dense_of_gemm(Graph& graph, Node& node, const Gemm& gemm) {
  Edge* a = node.input(0);
  Edge* c = node.input(2);
  if ((gemm.transpose_a && !a->fact.has_rank(2)) || !node.output()->fact.shape) return;
  if (c != nullptr && !fits_product(c->fact, *node.output()->fact.shape)) return;
  if (gemm.transpose_a)
    a = insert_node(graph, node, "Transpose", std::make_shared<Transpose>(std::vector<int64_t>{1, 0}), {a});
  auto dense = std::make_shared<Dense>();
  dense->transposed_weights = gemm.transpose_b;
  Edge* product = insert_node(graph, node, "Gemm", std::move(dense), {a, node.input(1)});
  lower_gemm(graph, node, insert_factor(graph, node, product, gemm.alpha));
}

void lower_product(Graph& graph, Node& node) {
  const auto* gemm = node.as<Gemm>();
  if ((gemm == nullptr && node.as<MatMul>() == nullptr) || !node.output()->fact.is_float_tensor()) return;
  if (!node.input(1)->fact.has_rank(2)) return;
  if (gemm != nullptr) return make_dense_of_gemm(graph, node, *gemm);
  replace_node(graph, node, "MatMul", std::make_shared<Dense>(), node.inputs());
}

}  // namespace

void make_dense_layers(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { lower_product(graph, node); });
  rewrite_nodes(graph, [&graph](Node& node) { take_stored_weights(graph, node); });
  rewrite_nodes(graph, [&graph](Node& node) {
    if (widens_or_transposes(node)) ConstantFolder().fold(graph, node);
  });
}

}  // namespace turnout::cpu
