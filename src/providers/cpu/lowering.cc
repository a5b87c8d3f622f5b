#include "providers/cpu/lowering.h"

#include "passes/fusion.h"

namespace turnout::cpu {

void lower(Graph& graph, bool fuse) {
  for (const Node* node : graph.nodes()) {
    for (const auto& region : node->regions) lower(*region, fuse);
  }
  widen_half_precision(graph);
  if (fuse) {
    fuse_layer_normalization(graph);
    fuse_gelu(graph);
    fuse_attention(graph);
  }
  expand_batch_normalization(graph);
  use_channels_last(graph);
  make_dense_layers(graph);
  if (fuse) fuse_register_epilogues(graph);
  make_element_chains(graph, fuse);
  if (fuse) fuse_activations(graph);
}

}  // namespace turnout::cpu
