#pragma once

#include "kernels/cases.h"

namespace turnout::testing {

// Cases for what the CPU leaves to its reference implementations, and a device has kernels for.

std::vector<KernelCase> movement_cases();
std::vector<KernelCase> arithmetic_cases();

/// An input of this type, whose values all types hold: bools, or small numbers of either sign.
Edge* typed_input(Builder& b, const Shape& shape, DataType type);

}  // namespace turnout::testing
