#pragma once

#include "ops/graph_builder.h"

// The steps that attention operators share, in the form that providers fuse.
namespace turnout {

/// [batch, length, heads * depth] to [batch, heads, length, depth].
Edge* split_heads(GraphBuilder& g, Edge* x, int64_t heads);

/// [batch, heads, length, depth] to [batch, length, heads * depth].
Edge* merge_heads(GraphBuilder& g, Edge* x);

/// Makes axis 1 two, of which the second has `group` heads. A size of 1 stays one that broadcasts.
Edge* with_groups(GraphBuilder& g, Edge* x, int64_t groups, int64_t group);

/// 0 where the bool `allowed` holds, and `penalty` elsewhere, in the type of `like`.
Edge* additive_mask(GraphBuilder& g, Edge* allowed, float penalty, const Edge* like);

/// Either may be null.
Edge* sum_of(GraphBuilder& g, Edge* a, Edge* b);

/// Turns the first 2 * `pairs` elements of the last axis. `cos` and `sin` broadcast to [..., pairs].
Edge* rotate_pairs(GraphBuilder& g, Edge* x, Edge* cos, Edge* sin, int64_t pairs, bool is_interleaved);

/// The same for [batch, heads, length, depth], by the rows of the tables that `positions`, [batch, length], names.
Edge* rotate_by_position(GraphBuilder& g, Edge* x, Edge* positions, Edge* cos, Edge* sin, int64_t pairs,
                         bool is_interleaved);

/// The first `count` entries along an axis. `count` is a vector of one element.
Edge* leading(GraphBuilder& g, Edge* x, int64_t axis, Edge* count);

/// A cache of [batch, heads, length, depth] with more rows. What is known of their heads and depth stays known.
Edge* appended(GraphBuilder& g, Edge* past, Edge* fresh);

/// The int64 `x` itself. The run fails, with an index that is out of range, unless 0 <= x < `limit`.
Edge* checked_below(GraphBuilder& g, Edge* x, Edge* limit);

struct AttentionSteps {
  /// [batch, heads, length, depth]. Keys and values may have fewer heads, each of which serves a group of queries'.
  Edge* query;
  Edge* key;
  Edge* value;
  /// Additive, of rank four; or null.
  Edge* mask = nullptr;
  /// Without it, one over the root of the depth.
  std::optional<float> scale = {};
  float softcap = 0;
  /// For each head, a further score that takes its share of the softmax and has no value; or null.
  Edge* sink = nullptr;
};

struct Attended {
  /// [batch, length, heads * width]
  Edge* output;
  /// [batch, heads, length, keys], before and after the softmax. To use either rules the fused kernel out.
  Edge* scores;
  Edge* weights;
};

Attended attend(GraphBuilder& g, const AttentionSteps& steps);

/// The size of an axis. Ends the expansion unless it is known.
int64_t known_size(const Edge* x, int64_t axis);

}  // namespace turnout
