#pragma once

#include "ops/attention/attention_steps.h"

// The masks of onnxruntime's Attention and MultiHeadAttention.
namespace turnout {

/// Which keys each query may see by a `mask_index` or `key_padding_mask`, as bools of rank four. With
/// `ignores_one_column`, a matrix of a single column masks nothing.
Edge* unpadded_keys(GraphBuilder& g, Edge* mask, const AttentionSteps& steps, bool ignores_one_column);

/// As additive_mask(), but a finite penalty stays finite in a half, so that a row of padding alone gives no NaN.
Edge* padding_mask(GraphBuilder& g, Edge* allowed, float penalty, const Edge* like);

/// `steps.mask`, which may be null, with the lowest float for each key that lies in a query's future. `past` is null,
/// or the length of the cache that the keys begin with.
Edge* with_causal_mask(GraphBuilder& g, const AttentionSteps& steps, Edge* past);

}  // namespace turnout
