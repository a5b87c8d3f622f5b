#include "engine/graph_capture_cache.h"

#include <algorithm>

namespace turnout {
namespace {

// Concurrent runs share a pool, so one run's tensors come in several arrangements.
constexpr size_t kMaxEntries = 8;

}  // namespace

void GraphCaptureCache::run(Device& device, const Addresses& addresses, FunctionRef<void()> launches) {
  if (attempts_left_ == 0) return launches();
  const auto found = std::ranges::find(entries_, addresses, &Entry::addresses);
  if (found == entries_.end()) {
    if (entries_.size() == kMaxEntries) entries_.pop_back();
    entries_.insert(entries_.begin(), {addresses, nullptr});
    return launches();
  }
  std::rotate(entries_.begin(), found, found + 1);
  std::unique_ptr<Recording>& recording = entries_.front().recording;
  if (recording == nullptr) recording = device.record(launches);
  if (recording != nullptr) return recording->replay();
  --attempts_left_;
  launches();
}

}  // namespace turnout
