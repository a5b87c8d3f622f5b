#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "base/cores.h"
#include "base/units.h"
#include "kernels/kernels.h"
#include "providers/cpu/cpu_provider.h"

namespace turnout::cpu {
namespace {

std::string processor_field(std::string_view key, std::string_view fallback) {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with(key) && colon != std::string::npos) return line.substr(colon + 2);
  }
  return std::string(fallback);
}

}  // namespace

ProviderStatus probe() {
  const std::string_view instruction_set = VectorKernels::best().instruction_set;
  // Highway calls AVX-512 "AVX3".
  const std::string kernels = fmt::format("{} kernels on {}", instruction_set == "AVX3" ? "AVX-512" : instruction_set,
                                          count_of(usable_cores(), "core"));
  return {.usable = true,
          .devices = {{.name = processor_field("model name", "CPU"),
                       .vendor = processor_field("vendor_id", ""),
                       .driver = kernels,
                       .memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}}};
}

}  // namespace turnout::cpu
