#include <algorithm>

#include "ops/math/cast.h"
#include "ops/math/matmul.h"
#include "ops/tensor/movement.h"
#include "passes/folding.h"
#include "passes/lowering/epilogue.h"
#include "passes/match.h"
#include "providers/cpu/halves.h"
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

/// Takes the halves in the place of their Cast.
void narrow_weights(Graph& graph, Node& cast) {
  if (cast.as<Cast>() == nullptr || !cast.input(0)->is_constant() || !is_half(cast.input(0)->fact.type)) return;
  const auto is_dense = [&cast](const Node* user) {
    return user->as<Dense>() != nullptr && user->input(0) != cast.output();
  };
  if (!cast.output()->is_used()) return;
  if (cast.output()->is_graph_output() || !std::ranges::all_of(cast.output()->users(), is_dense)) {
    ConstantFolder().fold(graph, cast);
    return;
  }
  for (Node* user : std::vector(cast.output()->users())) {
    auto dense = std::make_shared<Dense>(*user->as<Dense>());
    dense->weight_type = cast.input(0)->fact.type;
    user->op = std::move(dense);
    graph.set_input(*user, 1, cast.input(0));
  }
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
  rewrite_nodes(graph, [&graph](Node& node) { narrow_weights(graph, node); });
}

}  // namespace turnout::cpu
