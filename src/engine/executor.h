#pragma once

#include <memory>
#include <vector>

#include "engine/binding.h"

namespace turnout {

/// Runs a plan, one call at a time. It holds all that a run changes: the frame, and the bindings of recent shapes.
class Executor {
 public:
  /// Regions run between segments, when the arena holds nothing, so a plan and all its regions share one.
  Executor(const Plan& plan, Arena& arena);

  /// The results may share memory with the inputs, with constants and with each other.
  std::vector<Value> run(std::vector<Value> inputs, const RunOptions* options);

 private:
  struct KeyedBinding {
    std::vector<int64_t> key;
    std::unique_ptr<Binding> binding;
  };
  struct StageState {
    /// The most recently used comes first.
    std::vector<KeyedBinding> bindings;
    std::vector<Executor> regions;
  };

  Binding& binding_for(const Segment& segment, std::vector<KeyedBinding>& bindings);
  void run_dynamic(const DynamicStep& step, std::vector<Executor>& regions, const RunOptions* options);
  const Value* find(const Source& source) const;

  const Plan& plan_;
  Arena& arena_;
  std::vector<StageState> stages_;
  Frame frame_;
  std::vector<int64_t> key_;
};

}  // namespace turnout
