#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/dynamic_library.h"
#include "turnout/error.h"

// The calls of OpenVINO's C API that Turnout uses. Each gives 0 for success. A test holds them against its headers.

// clang-format off
#define TURNOUT_OPENVINO_CALLS(CALL) \
  CALL(ov_get_last_err_msg, const char*()) \
  CALL(ov_free, void(const char* text)) \
  CALL(ov_get_openvino_version, int(Version* version)) \
  CALL(ov_version_free, void(Version* version)) \
  CALL(ov_core_create, int(void** core)) \
  CALL(ov_core_free, void(void* core)) \
  CALL(ov_core_get_available_devices, int(const void* core, DeviceNames* devices)) \
  CALL(ov_available_devices_free, void(DeviceNames* devices)) \
  CALL(ov_core_get_property, int(const void* core, const char* device, const char* key, char** value)) \
  CALL(ov_core_set_property, int(const void* core, const char* device, ...)) \
  CALL(ov_core_read_model_from_memory_buffer, \
       int(const void* core, const char* bytes, size_t size, const void* weights, void** model)) \
  CALL(ov_model_free, void(void* model)) \
  CALL(ov_core_compile_model, \
       int(const void* core, const void* model, const char* device, size_t properties, void** compiled, ...)) \
  CALL(ov_core_import_model, \
       int(const void* core, const char* bytes, size_t size, const char* device, void** compiled)) \
  CALL(ov_compiled_model_export_model, int(const void* compiled, const char* path)) \
  CALL(ov_compiled_model_create_infer_request, int(const void* compiled, void** request)) \
  CALL(ov_compiled_model_free, void(void* compiled)) \
  CALL(ov_infer_request_get_input_tensor_by_index, int(const void* request, size_t index, void** tensor)) \
  CALL(ov_infer_request_get_output_tensor_by_index, int(const void* request, size_t index, void** tensor)) \
  CALL(ov_infer_request_set_input_tensor_by_index, int(void* request, size_t index, const void* tensor)) \
  CALL(ov_infer_request_infer, int(void* request)) \
  CALL(ov_infer_request_free, void(void* request)) \
  CALL(ov_tensor_create_from_host_ptr, int(int type, Sizes shape, void* data, void** tensor)) \
  CALL(ov_tensor_get_element_type, int(const void* tensor, int* type)) \
  CALL(ov_tensor_get_byte_size, int(const void* tensor, size_t* bytes)) \
  CALL(ov_tensor_get_shape, int(const void* tensor, Sizes* shape)) \
  CALL(ov_tensor_data, int(const void* tensor, void** data)) \
  CALL(ov_shape_free, int(Sizes* shape)) \
  CALL(ov_tensor_free, void(void* tensor))
// clang-format on

namespace turnout::openvino {

struct Version {
  const char* build;
  const char* description;
};

struct DeviceNames {
  char** names;
  size_t count;
};

struct Sizes {
  int64_t rank;
  int64_t* sizes;
};

using Handle = std::unique_ptr<void, void (*)(void*)>;

struct Api {
  /// Opened at the first call.
  static const Api& get();
  Api();

  /// Throws ProviderError with OpenVINO's message, unless the status is 0.
  void check(int status, ProviderCause cause) const;

  /// For a call whose last parameter takes the new object.
  template <typename Create, typename... Arguments>
  Handle make(ProviderCause cause, void (*free)(void*), Create* create, Arguments... arguments) const {
    void* object = nullptr;
    check(create(arguments..., &object), cause);
    return {object, free};
  }

  Handle create_core() const;
  std::string version() const;
  /// Empty if the device lacks it.
  std::string property(const Handle& core, const std::string& device, const char* key) const;

  std::vector<std::string> searched;
  DynamicLibrary file;
  std::string missing_call;

#define TURNOUT_DECLARE_OPENVINO_CALL(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  TURNOUT_OPENVINO_CALLS(TURNOUT_DECLARE_OPENVINO_CALL)
};

}  // namespace turnout::openvino
