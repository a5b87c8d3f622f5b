#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/common/convert.h"
#include "tensor/tensor.h"
#include "turnout/tools.h"

namespace turnout {
namespace {

double usual_tolerance(DataType type) {
  switch (type) {
    case DataType::Float64:
      return 1e-9;
    case DataType::Float32:
      return 1e-3;
    case DataType::Float16:
      return 2e-2;
    default:
      return 1e-1;
  }
}

Difference between_reals(const Tensor& actual, const Tensor& expected) {
  const Tensor ours = converted<double>(actual);
  const Tensor theirs = converted<double>(expected);
  Difference difference = {.usual_tolerance = usual_tolerance(expected.type())};
  long double apart = 0;
  long double size = 0;
  for (int64_t i = 0; i < theirs.size(); ++i) {
    const long double a = ours.data<double>()[i];
    const long double b = theirs.data<double>()[i];
    if (std::isfinite(a) && std::isfinite(b)) {
      apart += (a - b) * (a - b);
      size += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return {.mismatch = fmt::format("element {} is {}, not {}", i, static_cast<double>(a), static_cast<double>(b))};
    }
  }
  // Where zeros are expected, the difference counts as it is.
  difference.error =
      static_cast<double>(std::sqrt(size > 0 ? apart / size : apart / std::max<int64_t>(1, theirs.size())));
  return difference;
}

Difference between_tensors(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {.mismatch = fmt::format("it is {} {}, not {} {}", type_name(actual.type()), to_string(actual.shape()),
                                    type_name(expected.type()), to_string(expected.shape()))};
  }
  if (is_floating(expected.type())) return between_reals(actual, expected);
  const size_t width = element_size(expected.type());
  int64_t unequal = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    unequal += expected.type() == DataType::String
                   ? actual.data<std::string>()[i] != expected.data<std::string>()[i]
                   : std::memcmp(actual.data<char>() + i * width, expected.data<char>() + i * width, width) != 0;
  }
  return {.mismatch = unequal == 0 ? "" : fmt::format("{} of its {} elements differ", unequal, expected.size())};
}

std::vector<Value> parts_of(const Value& value) {
  if (value.is_map()) return {value.map().keys, value.map().values};
  return value.is_sequence() ? value.sequence() : std::vector<Value>();
}

}  // namespace

Difference difference_between(const Value& actual, const Value& expected) {
  if (actual.is_tensor() && expected.is_tensor()) return between_tensors(actual.tensor(), expected.tensor());
  const std::vector<Value> ours = parts_of(actual);
  const std::vector<Value> theirs = parts_of(expected);
  if (actual.is_none() != expected.is_none() || actual.is_map() != expected.is_map() ||
      actual.is_sequence() != expected.is_sequence() || ours.size() != theirs.size()) {
    return {.mismatch = "it is another kind of value, or a sequence of another length"};
  }
  Difference worst;
  for (size_t i = 0; i < ours.size() && worst.mismatch.empty(); ++i) {
    const Difference part = difference_between(ours[i], theirs[i]);
    worst = {std::max(worst.error, part.error), part.mismatch, std::max(worst.usual_tolerance, part.usual_tolerance)};
  }
  return worst;
}

}  // namespace turnout
