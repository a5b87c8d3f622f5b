#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "support/builder.h"

namespace turnout::testing {

/// A family of small random graphs that exercises one kernel, with the fusions that lead to it.
struct KernelCase {
  std::string name;
  /// The kernel that must run for most seeds, so that the case cannot pass on the reference implementations.
  std::string kernel;
  void (*build)(Builder& builder);
  int seeds = 60;
};

inline std::ostream& operator<<(std::ostream& stream, const KernelCase& test) { return stream << test.name; }

// Sixteen units in the last place of the result, or of the terms that it is summed from.
inline constexpr double kTolerance = 16 * 0x1p-24;
// The terms at Winograd's points are larger than those of the plain sum. For F(4,5), which is the worst, the norms of
// the three transforms' rows make that this factor.
inline constexpr double kWinogradGrowth = 5.5;

std::vector<KernelCase> elementwise_cases();
std::vector<KernelCase> product_cases();
std::vector<KernelCase> window_cases();
std::vector<KernelCase> reduction_cases();
std::vector<KernelCase> all_cases();

/// Follows `x`, whose channels are on `channel_axis`, with a random choice of what an epilogue can take.
Edge* add_epilogue(Builder& b, Edge* x, const Shape& shape, size_t channel_axis);

/// The shape that the edge will have for the builder's inputs.
Shape shape_of(Builder& b, Edge* edge);

}  // namespace turnout::testing
