#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "providers/gpu/cuda_hip/runtime.h"

// The calls of migraphx.h that Turnout uses, without their prefix. Each gives 0 for success. A `const void**` result
// is a reference into the object that was asked, and is not destroyed.

// clang-format off
#define TURNOUT_MIGRAPHX_CALLS(CALL) \
  CALL(onnx_options_create, int(void** options)) \
  CALL(onnx_options_destroy, int(void* options)) \
  CALL(parse_onnx_buffer, int(void** program, const void* bytes, size_t size, void* options)) \
  CALL(quantize_fp16, int(void* program)) \
  CALL(target_create, int(void** target, const char* name)) \
  CALL(target_destroy, int(void* target)) \
  CALL(compile_options_create, int(void** options)) \
  CALL(compile_options_set_offload_copy, int(void* options, bool value)) \
  CALL(compile_options_set_fast_math, int(void* options, bool value)) \
  CALL(compile_options_destroy, int(void* options)) \
  CALL(program_compile, int(void* program, void* target, void* options)) \
  CALL(program_get_parameter_shapes, int(void** shapes, void* program)) \
  CALL(program_run, int(void** results, void* program, void* parameters)) \
  CALL(program_destroy, int(void* program)) \
  CALL(file_options_create, int(void** options)) \
  CALL(file_options_destroy, int(void* options)) \
  CALL(save, int(void* program, const char* path, void* options)) \
  CALL(load, int(void** program, const char* path, void* options)) \
  CALL(program_parameter_shapes_size, int(size_t* count, void* shapes)) \
  CALL(program_parameter_shapes_names, int(const char** names, void* shapes)) \
  CALL(program_parameter_shapes_get, int(const void** shape, void* shapes, const char* name)) \
  CALL(program_parameter_shapes_destroy, int(void* shapes)) \
  CALL(program_parameters_create, int(void** parameters)) \
  CALL(program_parameters_add, int(void* parameters, const char* name, const void* argument)) \
  CALL(program_parameters_destroy, int(void* parameters)) \
  CALL(argument_create, int(void** argument, const void* shape, void* buffer)) \
  CALL(argument_shape, int(const void** shape, const void* argument)) \
  CALL(argument_buffer, int(char** buffer, const void* argument)) \
  CALL(argument_destroy, int(void* argument)) \
  CALL(arguments_size, int(size_t* count, void* arguments)) \
  CALL(arguments_get, int(const void** argument, void* arguments, size_t index)) \
  CALL(arguments_destroy, int(void* arguments)) \
  CALL(shape_lengths, int(const size_t** lengths, size_t* rank, const void* shape)) \
  CALL(shape_strides, int(const size_t** strides, size_t* rank, const void* shape)) \
  CALL(shape_bytes, int(size_t* bytes, const void* shape))
// clang-format on

namespace turnout::gpu::migraphx {

using Handle = std::unique_ptr<void, int (*)(void*)>;

struct Api : Library {
  /// Opened at the first call.
  static const Api& get();
  Api();

  /// It has no call that gives its version, so this is the library's real path, size and date.
  std::string release() const;

#define TURNOUT_DECLARE_MIGRAPHX_CALL(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  TURNOUT_MIGRAPHX_CALLS(TURNOUT_DECLARE_MIGRAPHX_CALL)
};

/// One piece of work, whose failures have one cause.
struct Task {
  /// Throws ProviderError unless the status is 0.
  void check(int status) const;

  /// For a call whose first parameter takes its result.
  template <typename Result, typename... Parameters, typename... Arguments>
  Result ask(int (*call)(Result*, Parameters...), Arguments... arguments) const {
    Result result = {};
    check(call(&result, arguments...));
    return result;
  }

  ProviderCause cause;
  std::string_view doing;
};

}  // namespace turnout::gpu::migraphx
