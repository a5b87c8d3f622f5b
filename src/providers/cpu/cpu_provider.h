#pragma once

#include <memory>

#include "engine/kernel.h"
#include "providers/provider.h"

namespace turnout::cpu {

inline constexpr std::string_view kOptions[] = {"plain", "winograd"};

ProviderStatus probe();
std::unique_ptr<Provider> create_provider(const ProviderSettings& settings);

/// Whether the provider takes the node whole, where others get its parts or its folded result.
bool has_fused_kernel(const Node& node);

/// The kernels for a graph that has been lowered, on the best instruction set present.
std::unique_ptr<KernelLibrary> create_kernel_library(int threads, bool allows_winograd = false);

}  // namespace turnout::cpu
