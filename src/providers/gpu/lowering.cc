#include "providers/gpu/lowering.h"

#include "passes/decompose.h"
#include "passes/fusion.h"
#include "passes/match.h"
#include "providers/gpu/claims.h"

namespace turnout::gpu {

void lower(Graph& graph, bool fuse) {
  expand_batch_normalization(graph);
  rewrite_nodes(graph, [&graph](Node& node) {
    if (!node.is_shape_arithmetic && !objection_to(node).empty() && has_decomposition(node)) decompose(graph, node);
  });
  if (fuse) {
    fuse_layer_normalization(graph);
    fuse_gelu(graph);
    fuse_attention(graph, Reals::FloatsAndHalves);
  }
  make_products(graph);
  if (fuse) fuse_epilogues(graph);
  make_element_chains(graph, fuse);
}

}  // namespace turnout::gpu
