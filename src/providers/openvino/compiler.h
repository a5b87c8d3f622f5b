#pragma once

#include <map>
#include <memory>
#include <string>

#include "providers/compiled/vendor.h"

namespace turnout::openvino {

/// `device` and `properties` are in OpenVINO's own terms.
std::unique_ptr<compiled::Compiler> open_compiler(std::string device,
                                                  const std::map<std::string, std::string>& properties);

}  // namespace turnout::openvino
