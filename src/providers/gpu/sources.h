#pragma once

#include <span>
#include <string>
#include <string_view>

#include "providers/gpu/driver.h"
#include "turnout/data_type.h"

namespace turnout::gpu {

/// Every variant of every kernel that is not generated. Shapes are arguments, so a kernel varies only in how it stores
/// reals or, if it merely moves elements, in their width.
std::span<const Source> all_sources();

/// The variant of a kernel for elements of this type.
const Source& source_of(std::string_view entry, DataType type);

/// The functions that the text of a generated kernel may call.
std::string_view scalar_functions();

/// What a compiler is given.
std::string whole_text(std::string_view prelude, const Source& source);

}  // namespace turnout::gpu
