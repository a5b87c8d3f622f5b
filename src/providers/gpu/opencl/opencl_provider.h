#pragma once

#include <memory>

#include "providers/gpu/driver.h"
#include "providers/provider.h"

namespace turnout::gpu::opencl {

/// It loads every installed driver into this process.
ProviderStatus probe();

std::unique_ptr<Provider> create_provider(const ProviderSettings& settings);

/// Opens a device that the probe found.
std::unique_ptr<Driver> open_driver(const DeviceInfo& device);

}  // namespace turnout::gpu::opencl
