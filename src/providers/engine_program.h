#pragma once

#include <memory>

#include "engine/kernel.h"
#include "providers/provider.h"

namespace turnout {

/// The program of a provider that works kernel by kernel: the shared engine, with these kernels.
std::unique_ptr<Program> compile_with_engine(Graph graph, std::unique_ptr<KernelLibrary> kernels);

}  // namespace turnout
