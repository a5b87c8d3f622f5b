#pragma once

#include <optional>

#include "graph/graph.h"
#include "kernels/quantized.h"

namespace turnout::cpu {

// The passes for quantised models, in the order in which they run.

/// Turns a product of dequantised bytes into an integer one, and lets pools and moves work on the bytes themselves.
void compute_on_bytes(Graph& graph);

/// Folds the DequantizeLinear of each weight that compute_on_bytes() has not taken.
void fold_dequantized_weights(Graph& graph);

/// Turns MatMulInteger into IntegerProduct and MatMulNBits into BlockDense. If `fuse`, moves the integer bias, the Cast
/// and the factor that follow an IntegerProduct into it.
void make_quantized_products(Graph& graph, bool fuse);

/// Turns QuantizeLinear and DequantizeLinear into ByteChain; if `fuse`, with the chain or the product beside them.
void make_byte_chains(Graph& graph, bool fuse);

/// The parameters of a QuantizeLinear or a DequantizeLinear between floats and bytes, if there is one constant of each.
std::optional<ByteScale> byte_scale_of(const Node* node);

/// The IntegerProduct for a MatMulInteger or a ConvInteger, and its inputs. Null unless the zero points suit it.
struct IntegerProductParts {
  OperatorPtr op;
  std::vector<Edge*> inputs;
};
IntegerProductParts as_integer_product(const Node& node);

}  // namespace turnout::cpu
