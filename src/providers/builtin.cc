#include "providers/builtin.h"

#include "providers/cpu/cpu_provider.h"

namespace turnout {

std::span<const ProviderEntry> known_providers() {
  static constexpr ProviderEntry kProviders[] = {
      {"tensorrt", "TensorrtExecutionProvider", nullptr},
      {"cuda", "CUDAExecutionProvider", nullptr},
      {"migraphx", "MIGraphXExecutionProvider", nullptr},
      {"rocm", "ROCMExecutionProvider", nullptr},
      {"openvino", "OpenVINOExecutionProvider", nullptr},
      {"opencl", "OpenCLExecutionProvider", nullptr},
      {"dml", "DmlExecutionProvider", nullptr},
      {"gpu", "gpu", nullptr},
      {"", "ACLExecutionProvider", nullptr},
      {"", "ArmNNExecutionProvider", nullptr},
      {"", "AzureExecutionProvider", nullptr},
      {"", "CANNExecutionProvider", nullptr},
      {"", "CoreMLExecutionProvider", nullptr},
      {"", "DnnlExecutionProvider", nullptr},
      {"", "JsExecutionProvider", nullptr},
      {"", "NnapiExecutionProvider", nullptr},
      {"", "NvTensorRTRTXExecutionProvider", nullptr},
      {"", "QNNExecutionProvider", nullptr},
      {"", "RknpuExecutionProvider", nullptr},
      {"", "VitisAIExecutionProvider", nullptr},
      {"", "VSINPUExecutionProvider", nullptr},
      {"", "WebGpuExecutionProvider", nullptr},
      {"", "WebNNExecutionProvider", nullptr},
      {"", "XnnpackExecutionProvider", nullptr},
      {"cpu", "CPUExecutionProvider", cpu::create_provider},
  };
  return kProviders;
}

}  // namespace turnout
