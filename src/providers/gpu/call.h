#pragma once

#include <type_traits>
#include <vector>

#include "engine/kernel.h"
#include "providers/gpu/arguments.h"
#include "providers/gpu/gpu_device.h"

namespace turnout::gpu {

/// The groups that give each of `items` a thread.
int64_t groups_for(int64_t items);

/// A place in one of a node's operands or, with no tensor, in its scratch.
struct Location {
  const Tensor* tensor;
  int64_t byte_offset;
};

/// A kernel with its arguments, which are added in the order of its parameters. Operands' addresses are read at each
/// launch; all else is fixed when shapes are bound.
class Call {
 public:
  /// Throws what a kernel has reported, given the index and the size that it named.
  using FaultThrower = void (*)(int64_t index, int64_t size);

  Call(GpuDevice& device, const Source& source, int64_t groups);

  /// Null stands for an operand that is left out.
  Call& tensor(const Tensor* operand);
  Call& tensor(const Tensor& operand) { return tensor(&operand); }
  Call& tensor(Location location);
  /// Uploads a tensor of the host now, and keeps it.
  Call& table(const Tensor& values);
  /// The two parameters of FAULTS.
  Call& faults(FaultThrower thrower);
  Call& integer(int64_t number) { return value(narrow(number)); }

  template <typename T>
  Call& value(const T& argument) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) == 4, "compilers agree on the layout of nothing else");
    append(&argument, sizeof(T));
    return *this;
  }

  void run(const Tensor& scratch);
  /// Waits for the last run, if the kernel can report a fault.
  void check() const;
  bool can_fault() const { return thrower_ != nullptr; }

  /// This call as all that a node does.
  Launch launch();

 private:
  struct Moving {
    Location location;
    size_t parameter;
  };
  struct Parameter {
    size_t word;
    size_t size;
  };

  void append(const void* data, size_t size);
  void append(Address address);
  void set(size_t parameter, Address address);

  GpuDevice* device_;
  const Function* function_;
  size_t groups_;
  std::vector<uint64_t> words_;
  std::vector<Parameter> parameters_;
  std::vector<Argument> arguments_;
  std::vector<Moving> moving_;
  std::vector<Tensor> tables_;

  FaultThrower thrower_ = nullptr;
  Tensor fault_;
  size_t run_parameter_ = 0;
  uint32_t runs_ = 0;
};

/// Runs the calls in turn. `scratch_bytes` is what their Locations reach into.
Launch launch_all(std::vector<Call> calls, int64_t scratch_bytes = 0);

}  // namespace turnout::gpu
