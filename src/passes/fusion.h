#pragma once

#include "graph/graph.h"

// Patterns that a provider picks from. Each works on float tensors, in one graph and not in its regions.

namespace turnout {

/// The mean, variance and division that opsets before 17 spell out, into LayerNormalization.
void fuse_layer_normalization(Graph& graph);

/// The root of the mean square, and the division or the product with its reciprocal, into RMSNormalization.
void fuse_rms_normalization(Graph& graph);

/// x * cos + concat(-x[half:], x[:half]) * sin, as PyTorch spells a rotary embedding, into Rotary.
void fuse_rotary(Graph& graph);

/// A FusedAttention whose keys and values are repeated for each group of heads, into a GroupedAttention on the
/// originals.
void share_repeated_heads(Graph& graph);

/// Writes each operator that has a fused form in that form. A decoder's layers then get their capacity from a stage of
/// their own, so that they are not bound again for each token.
void use_fused_forms(Graph& graph);

/// Both spelt-out forms of GELU, with erf and with tanh, into Gelu.
void fuse_gelu(Graph& graph);

/// The subtraction of the maximum, the exponential and the sum, in any floating type, into Softmax or LogSoftmax.
void fuse_softmax(Graph& graph);

enum class Reals { Floats, FloatsAndHalves };

/// MatMul, scale, mask, Softmax and MatMul, with the transposes round them, into FusedAttention. Its reference
/// implementation takes floats only.
void fuse_attention(Graph& graph, Reals reals = Reals::Floats);

/// BatchNormalization with constant statistics, into a Sub, a Mul and an Add that other fusions can absorb.
void expand_batch_normalization(Graph& graph);

}  // namespace turnout
