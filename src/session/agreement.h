#pragma once

#include <string>

#include "turnout/value.h"

namespace turnout {

/// How far one value is from another.
struct Difference {
  bool is_within(double tolerance) const { return mismatch.empty() && error <= tolerance; }

  /// For floats, the norm of the difference over that of the expected value.
  double error = 0;
  /// What no tolerance excuses: another type, shape, integer or string, or a NaN or an infinity on one side only.
  std::string mismatch;
  /// What rounding can explain in a whole model, for the least exact type among the elements.
  double usual_tolerance = 0;
};

Difference difference_between(const Value& actual, const Value& expected);

}  // namespace turnout
