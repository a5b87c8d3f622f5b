#pragma once

#include "onnx/reader.h"
#include "turnout/tools.h"

namespace turnout {

/// The options have been applied to the model.
OptimizeReport write_optimized(const Model& model, const std::filesystem::path& output, const SessionOptions& options,
                               const OptimizeOptions& how);

}  // namespace turnout
