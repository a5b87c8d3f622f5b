#include "providers/cpu/lowering.h"

#include "passes/fusion.h"
#include "providers/cpu/quantized/lowering.h"

namespace turnout::cpu {

void lower(Graph& graph, bool fuse) {
  for (const Node* node : graph.nodes()) {
    for (const auto& region : node->regions) lower(*region, fuse);
  }
  if (fuse) compute_on_bytes(graph);
  fold_dequantized_weights(graph);
  if (fuse) fuse_softmax(graph);
  widen_half_precision(graph, fuse);
  if (fuse) {
    fuse_layer_normalization(graph);
    fuse_gelu(graph);
    fuse_attention(graph);
  }
  expand_batch_normalization(graph);
  use_channels_last(graph);
  make_dense_layers(graph);
  make_quantized_products(graph, fuse);
  if (fuse) fuse_register_epilogues(graph);
  make_element_chains(graph, fuse);
  if (fuse) fuse_activations(graph);
  make_byte_chains(graph, fuse);
}

}  // namespace turnout::cpu
