#pragma once

#include <string>
#include <string_view>

#include "turnout/tensor.h"

namespace turnout::cli {

/// What a .npy file says before its data.
struct NpyHeader {
  /// NumPy's notation for the element type: byte order, kind and width, as in "<f4".
  std::string descr;
  bool fortran_order = false;
  Shape shape;
};

/// Removes the header from the front of a file of version 1 to 3. Throws std::invalid_argument.
NpyHeader take_npy_header(std::string_view& file);

std::string format_npy_header(std::string_view descr, const Shape& shape);

}  // namespace turnout::cli
