#include "providers/gpu/arguments.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace turnout::gpu {
namespace {

// Leaves room for the threads and tiles that hang over the end.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max() - 0xFFFF;

size_t checked_rank(size_t rank) {
  if (rank <= kMaxAxes) return rank;
  throw ProviderError(ProviderCause::Compile,
                      fmt::format("the device's kernels take up to {} axes, and a tensor has {}", kMaxAxes, rank));
}

}  // namespace

int32_t narrow(int64_t value) {
  if (value >= -kLargest && value <= kLargest) return static_cast<int32_t>(value);
  throw ProviderError(ProviderCause::OutOfMemory,
                      fmt::format("a size of {} is too large for the device's kernels, which count in 32 bits", value));
}

Divisor::Divisor(int64_t divisor) : value(narrow(std::max<int64_t>(divisor, 1))) {
  shift = std::bit_width(static_cast<uint32_t>(value - 1));
  multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - value) << 32) / value + 1);
}

Nest::Nest(const Shape& shape) : rank(static_cast<int32_t>(checked_rank(shape.size()))) {
  for (int axis = 0; axis < rank; ++axis) sizes[axis] = Divisor(shape[rank - 1 - axis]);
}

PerAxis::PerAxis(const std::vector<int64_t>& values) {
  checked_rank(values.size());
  std::transform(values.rbegin(), values.rend(), along, narrow);
}

}  // namespace turnout::gpu
