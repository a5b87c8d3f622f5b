#pragma once

#include <optional>
#include <vector>

#include "ops/inference.h"

namespace turnout {

/// The elements of an int64, int32 or bool value that is small enough to be followed through the graph.
std::optional<Dims> tracked_elements(const Fact& fact);

/// The tracked elements of an input, broadcast to `shape`.
std::optional<Dims> tracked_elements(const Fact& fact, const Dims& shape);

/// The same fact about a value that is not itself a constant.
Fact without_constant(const Fact& fact);

/// Gives output 0 this shape, and the elements of input 0.
void set_view_shape(Inference& node, Dims shape);

/// Tracks output 0, of this shape, as a function of inputs 0 and 1. `combine` gives nothing where it has no proof.
void track_pairs(Inference& node, const Dims& shape, FunctionRef<std::optional<Dim>(const Dim&, const Dim&)> combine);

/// False for a constant that would wrap round in a tensor of this type.
bool fits_type(const Dim& value, DataType type);

/// The elements of an integer input, if all are known.
std::optional<std::vector<int64_t>> known_integers(const Inference& node, size_t index);

/// The length of an input that lists sizes or axes. Ends infer() early if it is not known.
size_t list_length(const Inference& node, size_t index);

/// The sizes that an input lists, with a new symbol for each if they are not known.
Dims listed_sizes(const Inference& node, size_t index);

}  // namespace turnout
