#include "providers/builtin.h"

#include "providers/cpu/cpu_provider.h"
#include "providers/gpu/gpu_provider.h"
#include "providers/gpu/opencl/opencl_provider.h"

namespace turnout {

std::span<const ProviderEntry> known_providers() {
  static constexpr std::string_view kIgnoredByCpu[] = {"arena_extend_strategy", "enable_cpu_mem_arena", "use_arena"};
  static constexpr ProviderEntry kProviders[] = {
      {"tensorrt", "TensorrtExecutionProvider"},
      {"cuda", "CUDAExecutionProvider"},
      {"migraphx", "MIGraphXExecutionProvider"},
      {"rocm", "ROCMExecutionProvider"},
      {"openvino", "OpenVINOExecutionProvider"},
      {.short_name = "opencl",
       .full_name = "OpenCLExecutionProvider",
       .probe = gpu::opencl::probe,
       .create = gpu::opencl::create_provider,
       .may_be_gpu = true,
       .own_options = gpu::kOptions},
      {"dml", "DmlExecutionProvider"},
      {"", "ACLExecutionProvider"},
      {"", "ArmNNExecutionProvider"},
      {"", "AzureExecutionProvider"},
      {"", "CANNExecutionProvider"},
      {"", "CoreMLExecutionProvider"},
      {"", "DnnlExecutionProvider"},
      {"", "JsExecutionProvider"},
      {"", "NnapiExecutionProvider"},
      {"", "NvTensorRTRTXExecutionProvider"},
      {"", "QNNExecutionProvider"},
      {"", "RknpuExecutionProvider"},
      {"", "VitisAIExecutionProvider"},
      {"", "VSINPUExecutionProvider"},
      {"", "WebGpuExecutionProvider"},
      {"", "WebNNExecutionProvider"},
      {"", "XnnpackExecutionProvider"},
      {.short_name = "cpu",
       .full_name = "CPUExecutionProvider",
       .probe = cpu::probe,
       .create = cpu::create_provider,
       .is_accelerator = false,
       .ignored_options = kIgnoredByCpu},
  };
  return kProviders;
}

}  // namespace turnout
