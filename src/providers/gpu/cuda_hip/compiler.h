#pragma once

#include "providers/gpu/cuda_hip/runtime.h"
#include "providers/gpu/driver.h"

namespace turnout::gpu {

/// The portable dialect in CUDA C++ and in HIP C++.
std::string_view stream_prelude();

/// NVRTC or hipRTC, with the options for one kind of device.
struct Compiler : CompilerCalls {
  /// The code that the runtime loads as a module. Throws ProviderError, with the compiler's log.
  std::string build(const Source& source) const;
  /// Its name, version and options.
  std::string identity() const;

  std::string_view name;
  std::vector<std::string> options;
};

}  // namespace turnout::gpu
