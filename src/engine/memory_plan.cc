#include "engine/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <queue>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

namespace turnout {
namespace {

class Gaps {
 public:
  int64_t take(int64_t bytes) {
    const auto gap = std::find_if(ends_.begin(), ends_.end(),
                                  [bytes](const auto& entry) { return entry.second - entry.first >= bytes; });
    require(gap != ends_.end(), ErrorCode::Fail, "out of memory: cannot allocate {} bytes", bytes);
    auto rest = ends_.extract(gap);
    const int64_t begin = rest.key();
    rest.key() += bytes;
    if (rest.key() != rest.mapped()) ends_.insert(std::move(rest));
    return begin;
  }

  void give_back(int64_t begin, int64_t end) {
    auto next = ends_.lower_bound(begin);
    if (next != ends_.end() && next->first == end) {
      end = next->second;
      next = ends_.erase(next);
    }
    if (next != ends_.begin() && std::prev(next)->second == begin) {
      std::prev(next)->second = end;
    } else {
      ends_.emplace_hint(next, begin, end);
    }
  }

 private:
  std::map<int64_t, int64_t> ends_ = {{0, std::numeric_limits<int64_t>::max()}};
};

int64_t padded(int64_t bytes) {
  constexpr auto kUnit = static_cast<int64_t>(kAlignment);
  return checked_multiply(std::max<int64_t>(1, divide_up(bytes, kUnit)), kUnit);
}

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes) {
  MemoryPlan plan;
  plan.offsets.reserve(lifetimes.size());
  Gaps gaps;
  using Expiry = std::pair<int, size_t>;
  std::priority_queue<Expiry, std::vector<Expiry>, std::greater<>> live;
  for (const Lifetime& lifetime : lifetimes) {
    for (; !live.empty() && live.top().first < lifetime.first_step; live.pop()) {
      const size_t expired = live.top().second;
      gaps.give_back(plan.offsets[expired], plan.offsets[expired] + padded(lifetimes[expired].bytes));
    }
    live.emplace(lifetime.last_step, plan.offsets.size());
    plan.offsets.push_back(gaps.take(padded(lifetime.bytes)));
    plan.total_bytes = std::max(plan.total_bytes, plan.offsets.back() + padded(lifetime.bytes));
  }
  return plan;
}

const Tensor& Arena::reserve(int64_t bytes) {
  needed_ = std::max(needed_, bytes);
  if (bytes <= capacity_) return memory_;
  // A quarter to spare, so that a length that grows at every call does not reallocate at every call. A device has a
  // budget, and a pool that makes reallocating cheap.
  const int64_t capacity = capacity_ < 0 || device_ != nullptr ? bytes : checked_add(bytes, bytes / 4);
  memory_ = {};
  capacity_ = -1;
  if (device_ != nullptr) {
    memory_ = allocate_on(device_, DataType::UInt8, {capacity});
  } else {
    const std::shared_ptr<void> block = allocate_long_lived(capacity);
    memory_ = Tensor::borrow(DataType::UInt8, {capacity}, block.get(), block);
  }
  capacity_ = capacity;
  return memory_;
}

Tensor Arena::allocate(const Tensor& like) {
  if (device_ != nullptr || like.type() == DataType::String || like.byte_size() < OutputPool::kMinBytes)
    return allocate_on(device_, like.type(), like.shape());
  if (output_pool_ == nullptr) output_pool_ = std::make_shared<OutputPool>();
  const std::shared_ptr<void> memory = output_pool_->allocate(like.byte_size());
  return Tensor::borrow(like.type(), like.shape(), memory.get(), memory);
}

void Arena::finish() {
  if (output_pool_ != nullptr) output_pool_->end_run();
  trim_thread_scratch();
  const size_t allowed = retention_.after_run(std::exchange(needed_, 0));
  if (device_ == nullptr && std::cmp_less_equal(capacity_, allowed)) return;
  memory_ = {};
  capacity_ = -1;
}

}  // namespace turnout
