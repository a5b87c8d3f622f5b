#pragma once

#include <string>

namespace gpu_double {

/// With GPU_DOUBLE_STORM=seed:caller, makes random calls fail. Only a process other than the caller is lost, hangs or
/// crashes, since that is for good. Gives the status, or 0.
int storm_status(const std::string& call);

}  // namespace gpu_double
