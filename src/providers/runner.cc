#include "providers/runner.h"

#include <utility>

namespace turnout {

std::vector<Value> Runner::run(std::vector<Value> inputs, const RunOptions* options) {
  std::unique_ptr<Instance> instance = take();
  std::vector<Value> outputs;
  try {
    outputs = instance->run(std::move(inputs), options);
  } catch (...) {
    give_back(std::move(instance));
    throw;
  }
  give_back(std::move(instance));
  return outputs;
}

std::unique_ptr<Instance> Runner::take() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return program_->instantiate();
  }
  std::unique_ptr<Instance> instance = std::move(idle_.back().instance);
  idle_.pop_back();
  return instance;
}

void Runner::give_back(std::unique_ptr<Instance> instance) {
  // One that only a burst of callers needed would keep its working memory for good.
  constexpr uint64_t kMaxIdleRuns = 256;
  // Destroyed after the lock has been released.
  std::unique_ptr<Instance> stale;
  const std::lock_guard lock(mutex_);
  idle_.push_back({std::move(instance), ++runs_});
  if (runs_ - idle_.front().last_run <= kMaxIdleRuns) return;
  stale = std::move(idle_.front().instance);
  idle_.erase(idle_.begin());
}

}  // namespace turnout
