#pragma once

#include <optional>
#include <vector>

#include "providers/cpu/channels_last.h"

namespace turnout::cpu {

/// A kernel of one column is taken for one of one row, on the image turned on its side.
inline bool is_upright(const Shape& weights) { return weights.size() == 4 && weights[3] == 1; }

struct WinogradChoice {
  WinogradKind kind;
  /// For each input channel, the sum of its weights' squares, over the largest such sum.
  std::vector<float> gains;
};

/// Nothing unless the method is faster for these sizes, and safe for these weights and the nodes that follow.
std::optional<WinogradChoice> choose_winograd(const ChannelsLastConv& op, const Node& node);

}  // namespace turnout::cpu
