// Computes as the CPU does, but for two planted faults: its Softmax works down the first axis, and a wrong fusion
// drops a Sqrt that follows an Abs.
#include "ops/nn/normalization.h"
#include "plugins/exported.h"
#include "providers/cpu/cpu_provider.h"

namespace turnout::testing {
namespace {

struct FaultyProvider final : Provider {
  std::vector<Claim> claim(const Graph& graph) const override { return inner->claim(graph); }

  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    for (Node* node : graph.nodes()) {
      if (node->op_type == "Softmax") node->op = std::make_shared<Softmax>(SoftmaxKind::Softmax, 0);
      const Node* before = node->op_type == "Sqrt" ? node->input(0)->producer() : nullptr;
      if (before != nullptr && before->op_type == "Abs") node->op = before->op;
    }
    return inner->compile(std::move(graph), options);
  }

  std::unique_ptr<Provider> inner = cpu::create_provider({});
};

}  // namespace
}  // namespace turnout::testing

const TurnoutProvider* turnout_provider() {
  static const TurnoutProvider table = turnout::testing::export_provider(
      "FaultyExecutionProvider", nullptr, nullptr,
      [](const turnout::ProviderSettings&) { return std::make_unique<turnout::testing::FaultyProvider>(); });
  return &table;
}
