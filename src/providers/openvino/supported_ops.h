#pragma once

#include "providers/compiled/vendor.h"

namespace turnout::openvino {

/// The nodes on which OpenVINO gives ONNX's answers.
compiled::SupportedOps supported_ops();

}  // namespace turnout::openvino
