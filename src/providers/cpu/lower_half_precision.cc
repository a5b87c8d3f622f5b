#include "ops/cast.h"
#include "ops/convolution.h"
#include "ops/einsum.h"
#include "ops/matmul.h"
#include "passes/folding.h"
#include "passes/match.h"
#include "providers/cpu/lowering.h"

namespace turnout::cpu {
namespace {

bool is_product(const Node& node) {
  return node.as<MatMul>() != nullptr || node.as<Gemm>() != nullptr || node.as<Conv>() != nullptr ||
         node.as<ConvTranspose>() != nullptr || node.as<Einsum>() != nullptr;
}

}  // namespace

void widen_half_precision(Graph& graph) {
  rewrite_nodes(graph, [&graph](Node& node) {
    const DataType type = node.output()->fact.type;
    if ((type != DataType::Float16 && type != DataType::BFloat16) || !is_product(node)) return;
    std::vector<Edge*> inputs = node.inputs();
    for (Edge*& input : inputs) {
      if (input == nullptr) continue;
      input = insert_node(graph, node, "Cast", std::make_shared<Cast>(DataType::Float32), {input});
      ConstantFolder().fold(graph, *input->producer());
    }
    replace_node(graph, node, "Cast", std::make_shared<Cast>(type),
                 {insert_node(graph, node, node.op_type, node.op, std::move(inputs))});
  });
}

}  // namespace turnout::cpu
