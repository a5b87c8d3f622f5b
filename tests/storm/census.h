#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace turnout::testing {

/// What this process holds.
struct Census {
  static Census take();

  int64_t heap_bytes;
  int64_t shared_mappings;
  int64_t descriptors;
  int64_t children;
};

/// Zombies too.
std::vector<pid_t> children();

}  // namespace turnout::testing
