// Computes as the CPU does, but for a planted fault: its Softmax works down the first axis.
#include "ops/normalization.h"
#include "plugins/exported.h"
#include "providers/cpu/cpu_provider.h"

namespace turnout::testing {
namespace {

struct FaultyProvider final : Provider {
  std::vector<Claim> claim(const Graph& graph) const override { return inner->claim(graph); }

  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    for (Node* node : graph.nodes()) {
      if (node->op_type == "Softmax") node->op = std::make_shared<Softmax>(SoftmaxKind::Softmax, 0);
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
