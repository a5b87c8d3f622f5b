#pragma once

#include <atomic>
#include <memory>

namespace turnout {

/// The process's one T, made at first use and never destroyed, since sessions may outlive the statics. A function's
/// static would do, but a child that is forked while another thread initialises one waits for it for ever. Here
/// threads that come together each make one, and the first to finish is kept.
template <typename T>
T& process_wide() {
  static constinit std::atomic<T*> kept = nullptr;
  T* known = kept.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto fresh = std::make_unique<T>();
  return kept.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace turnout
