#pragma once

#include <memory>

#include "providers/compiled/vendor.h"
#include "turnout/devices.h"

namespace turnout::gpu::migraphx {

std::unique_ptr<compiled::Compiler> open_compiler(const DeviceInfo& device, bool uses_halves);

}  // namespace turnout::gpu::migraphx
