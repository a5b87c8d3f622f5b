#include "base/memory_budget.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/os/machine.h"
#include "base/units.h"

namespace turnout {
namespace {

std::atomic<size_t> held_bytes = 0;
std::atomic<size_t> allowed_bytes = 0;

}  // namespace

void require_memory(size_t bytes) {
  const size_t held = held_bytes.load(std::memory_order_relaxed);
  const auto fits = [&](size_t limit) { return held <= limit && bytes <= limit - held; };
  if (bytes < (size_t{1} << 28) && fits(allowed_bytes.load(std::memory_order_relaxed))) return;
  // Read again for a large request or a refusal, since a container's limit can change while it runs.
  const size_t limit = allowed_bytes = memory_limit();
  if (fits(limit)) return;
  const auto shown = [](size_t count) {
    return format_bytes(static_cast<int64_t>(std::min<size_t>(count, INT64_MAX)));
  };
  fail(ErrorCode::Fail, "out of memory: {} more are needed, but Turnout holds {} and this process may use {}",
       shown(bytes), shown(held), shown(limit));
}

void charge_memory(size_t bytes) {
  require_memory(bytes);
  held_bytes.fetch_add(bytes, std::memory_order_relaxed);
}

void refund_memory(size_t bytes) { held_bytes.fetch_sub(bytes, std::memory_order_relaxed); }

}  // namespace turnout
