#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "tensor/device.h"

namespace turnout {

/// Spares a device the cost of launching the same kernels on the same memory one by one, which at a small batch exceeds
/// that of running them.
class GraphCaptureCache {
 public:
  /// A buffer's handle and an offset, for each tensor whose place can change between runs.
  using Addresses = std::vector<std::pair<const void*, size_t>>;

  /// Queues `launches`: directly when these addresses are new, and from a recording once they have come back.
  void run(Device& device, const Addresses& addresses, FunctionRef<void()> launches);

 private:
  struct Entry {
    Addresses addresses;
    std::unique_ptr<Recording> recording;
  };

  /// The most recently used comes first.
  std::vector<Entry> entries_;
  /// Another thread of the application can spoil a recording, so one failure is not final.
  int attempts_left_ = 3;
};

}  // namespace turnout
