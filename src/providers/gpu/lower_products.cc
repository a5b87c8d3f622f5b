#include <algorithm>
#include <cmath>

#include "ops/convert.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "passes/match.h"
#include "providers/gpu/lowering.h"
#include "providers/gpu/operators.h"

namespace turnout::gpu {
namespace {

void lower_gemm(Graph& graph, Node& node, const Gemm& gemm) {
  auto product = std::make_shared<Product>();
  product->transpose_a = gemm.transpose_a;
  product->transpose_b = gemm.transpose_b;
  product->alpha = gemm.alpha;
  Edge* c = node.input(2);
  if (c == nullptr) {
    replace_node(graph, node, "Gemm", product, node.inputs());
    return;
  }
  if (gemm.beta != 1) {
    Edge* beta = graph.add_constant(converted(make_scalar(gemm.beta), c->fact.type));
    c = insert_node(graph, node, "Mul", std::make_shared<Binary>(BinaryKind::Mul), {c, beta});
  }
  Edge* result = insert_node(graph, node, "Gemm", product, {node.input(0), node.input(1)});
  replace_node(graph, node, "Add", std::make_shared<Binary>(BinaryKind::Add), {result, c});
}

void make_product(Graph& graph, Node& node) {
  if (node.is_shape_arithmetic) return;
  if (const auto* gemm = node.as<Gemm>()) return lower_gemm(graph, node, *gemm);
  if (node.as<MatMul>() != nullptr) {
    replace_node(graph, node, node.op_type, std::make_shared<Product>(), node.inputs());
  } else if (node.as<Conv>() != nullptr || node.as<ConvTranspose>() != nullptr) {
    auto convolution = std::make_shared<Convolution>();
    convolution->standard = node.op;
    replace_node(graph, node, node.op_type, convolution, node.inputs());
  }
}

/// What `user` adds to the result, if its shape is known.
Edge* addend(Node* user, const Edge& result) {
  Edge* other = if_binary(user, BinaryKind::Add) != nullptr ? other_input(*user, &result) : nullptr;
  return other != nullptr && other != &result && other->fact.shape && result.fact.shape ? other : nullptr;
}

bool is_one_for_each_column(const Dims& bias, const Dims& result) {
  return !bias.empty() && bias.size() <= result.size() && bias.back() == result.back() &&
         std::all_of(bias.begin(), bias.end() - 1, [](const Dim& size) { return size == 1; });
}

std::optional<Activation> as_activation(Node* node) {
  if (if_unary(node, UnaryKind::Relu) != nullptr) return Activation{.low = 0};
  if (if_unary(node, UnaryKind::Gelu) != nullptr) return Activation{.applies_gelu = 1};
  if (node == nullptr || node->as<Clip>() == nullptr) return std::nullopt;
  Activation clamp;
  for (const auto& [edge, bound] : {std::pair(node->input(1), &clamp.low), std::pair(node->input(2), &clamp.high)}) {
    if (edge == nullptr) continue;
    if (edge->fact.data() == nullptr || edge->fact.data()->size() != 1) return std::nullopt;
    *bound = first_value<float>(*edge->fact.data());
  }
  return clamp;
}

template <typename Fused>
void fuse_epilogue(Graph& graph, Node& node) {
  if (node.as<Fused>() == nullptr) return;
  auto fused = std::make_shared<Fused>(*node.as<Fused>());
  std::vector<Edge*> inputs = node.inputs();
  inputs.resize(Fused::kResidual + 1);
  Node* last = &node;
  const auto next = [&last] {
    Node* user = last->output()->sole_user();
    return user != nullptr && !user->is_shape_arithmetic ? user : nullptr;
  };
  const auto absorb_addend = [&](size_t input, const auto& fits) {
    Edge* edge = addend(next(), *last->output());
    if (edge == nullptr || !fits(*edge->fact.shape, *last->output()->fact.shape)) return;
    inputs[input] = edge;
    last = next();
  };
  // By a vector, a product has no axis of columns.
  const std::optional<Dims>& right = node.input(1)->fact.shape;
  if (std::is_same_v<Fused, Product> && right && right->size() > 1) absorb_addend(Fused::kBias, is_one_for_each_column);
  absorb_addend(Fused::kResidual, std::equal_to<Dims>());
  if (const std::optional<Activation> activation = as_activation(next())) {
    fused->activation = *activation;
    last = next();
  }
  if (last != &node) replace_node(graph, *last, node.op_type, fused, inputs)->name = node.name;
}

}  // namespace

void make_products(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) { make_product(graph, node); });
}

void fuse_epilogues(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) {
    fuse_epilogue<Product>(graph, node);
    fuse_epilogue<Convolution>(graph, node);
  });
}

}  // namespace turnout::gpu
