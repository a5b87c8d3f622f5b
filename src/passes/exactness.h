#pragma once

#include <unordered_set>

#include "graph/graph.h"

// A faster method may change the last bits of a result, unless the plain one would have been exact or a later node
// makes much of those bits. These find the places where that is so.

namespace turnout {

/// Elementwise nodes, and those that move or pick elements.
bool passes_last_bits_on(const Node& node);

/// The values whose last bits can flip a comparison or a rounding, or cross zero in front of a root, a logarithm or a
/// division. The search goes back through elementwise nodes and data movement, and ends at sums.
std::unordered_set<const Edge*> rounding_sensitive_values(const Graph& graph);

/// Whole numbers and short binary fractions: the weights of filters, masks and counts, whose products and sums are
/// exact. Trained weights are seldom round.
bool is_round(float weight);

/// True unless the edge is a float constant whose elements are mostly not round.
bool may_sum_exactly(const Edge& weights);

/// Multiplying and dividing by it are exact.
bool is_positive_power_of_two(float factor);

/// A bias beyond this stays a node of its own: sums that start from it, or are scaled together with it, lose digits.
inline constexpr float kMaxFoldedBias = 256;

}  // namespace turnout
