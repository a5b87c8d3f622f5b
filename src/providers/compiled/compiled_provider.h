#pragma once

#include <memory>

#include "providers/compiled/vendor.h"
#include "providers/provider.h"

namespace turnout::compiled {

/// A provider that hands its nodes to the vendor as ONNX, once for each set of shapes. It reads the options `cache_dir`
/// and `cached_shapes`.
std::unique_ptr<Provider> create_provider(Vendor vendor, const ProviderSettings& settings);

}  // namespace turnout::compiled
