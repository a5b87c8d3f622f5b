#include <fmt/core.h>

#include "base/os/machine.h"
#include "base/units.h"
#include "kernels/kernels.h"
#include "providers/cpu/cpu_provider.h"

namespace turnout::cpu {

ProviderStatus probe() {
  const std::string_view instruction_set = VectorKernels::best().instruction_set;
  // Highway calls AVX-512 "AVX3".
  const std::string kernels = fmt::format("{} kernels on {}", instruction_set == "AVX3" ? "AVX-512" : instruction_set,
                                          count_of(usable_cores(), "core"));
  const ProcessorName name = processor_name();
  return {.usable = true,
          .devices = {{.name = name.model, .vendor = name.vendor, .driver = kernels, .memory = physical_memory()}}};
}

}  // namespace turnout::cpu
