#pragma once

#include "providers/gpu/cuda_hip/compiler.h"

// What only HIP has, in the form of stream/calls.h.

// clang-format off
#define TURNOUT_HIP_CALLS(CALL) \
  CALL(current_device, , hipGetDevice, int(int* ordinal)) \
  CALL(select_device, , hipSetDevice, int(int ordinal))

#define TURNOUT_HIPBLAS_CALLS(CALL) \
  CALL(create, , hipblasCreate, int(void** handle)) \
  CALL(set_stream, , hipblasSetStream, int(void* handle, void* stream)) \
  CALL(sgemm, , hipblasSgemm, \
       int(void* handle, int form_a, int form_b, int m, int n, int k, const float* alpha, const void* a, int a_pitch, \
           const void* b, int b_pitch, const float* beta, void* c, int c_pitch))
// clang-format on

namespace turnout::gpu::hip {

struct Api : Runtime {
  /// Opened at the first call.
  static const Api& get();
  Api();

  /// ROCm's release, as 60300000 for 6.3.
  int release_number = 0;
  int major() const { return release_number / 10'000'000; }
  int minor() const { return release_number / 100'000 % 100; }

  TURNOUT_HIP_CALLS(TURNOUT_DECLARE_CALL)
};

struct Hiprtc : Library, CompilerCalls {
  /// That of the runtime's release.
  explicit Hiprtc(const Api& api);

  /// With no options it compiles for the current device, whichever width its wavefronts have.
  Compiler compiler() const { return {*this, "hipRTC", {}}; }
};

struct Hipblas : Library {
  static constexpr int kAsStored = 111;
  static constexpr int kTransposed = 112;
  static constexpr int kOutOfMemory = 2;

  /// That of the runtime's release: another would bring a second runtime with it.
  explicit Hipblas(const Api& api);

  TURNOUT_HIPBLAS_CALLS(TURNOUT_DECLARE_CALL)
};

}  // namespace turnout::gpu::hip
