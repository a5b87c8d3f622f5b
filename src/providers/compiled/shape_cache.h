#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "base/fork.h"
#include "providers/compiled/specialization.h"

namespace turnout::compiled {

/// A stage's specializations that were used last. While one is compiled, only its own callers wait.
class ShapeCache {
 public:
  ShapeCache(Toolchain& toolchain, const Stage& stage, size_t capacity)
      : toolchain_(toolchain), stage_(stage), capacity_(capacity) {}

  /// Compiles now if the model fixes every shape.
  void prepare();

  std::shared_ptr<const Specialization> find(std::span<const Tensor> inputs);

 private:
  struct Entry {
    std::string key;
    std::mutex compiling;
    std::shared_ptr<const Specialization> compiled;
  };

  std::string key_of(std::span<const Tensor> inputs) const;
  std::shared_ptr<Entry> entry_for(const std::string& key);
  void settle(const std::shared_ptr<Entry>& entry, bool is_kept);

  Toolchain& toolchain_;
  const Stage& stage_;
  size_t capacity_;
  LeafMutex mutex_;
  /// The latest first.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace turnout::compiled
