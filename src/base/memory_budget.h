#pragma once

#include <cstddef>

// Linux grants more memory than it has, and kills the process that touches it. So what Turnout holds is counted against
// what the process may use.

namespace turnout {

/// Throws Fail if that much more would not fit.
void require_memory(size_t bytes);

/// The same, and counts the bytes until refund_memory().
void charge_memory(size_t bytes);
void refund_memory(size_t bytes);

}  // namespace turnout
