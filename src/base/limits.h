#pragma once

#include <cstddef>
#include <cstdint>

// What a model may ask for. A file of a few bytes could otherwise fill the stack or the memory. docs/limits.md states
// these to users.

namespace turnout {

/// Of subgraphs and function calls. It keeps every recursion over a graph within the stack.
inline constexpr int kDeepestNesting = 64;
inline constexpr size_t kHighestRank = 64;
/// In the file, and again once its functions are inlined.
inline constexpr int64_t kMaxNodes = 1'000'000;
/// By how much folding may enlarge a model. Past that, a ConstantOfShape or an Expand runs at each call.
inline constexpr int64_t kMaxFoldedBytes = int64_t{1} << 30;
/// Of all sparse tensors, once they are made dense.
inline constexpr int64_t kMaxDenseBytes = int64_t{4} << 30;

}  // namespace turnout
