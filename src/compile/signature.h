#pragma once

#include <string>
#include <vector>

#include "graph/fact.h"
#include "turnout/session.h"

namespace turnout {

/// What the graph may assume about an input. Each free dimension is a symbol of its own, because callers do give one
/// name different sizes in two inputs.
Fact input_fact(const ValueInfo& input);

/// Gives named dimensions the sizes that the options ask for.
void fix_dimensions(std::vector<ValueInfo>& values, const std::map<std::string, int64_t>& sizes,
                    std::string Dimension::*key = &Dimension::name);

/// Throws InvalidArgument for a name that no input has.
void require_known_dimensions(const std::vector<ValueInfo>& inputs, const std::map<std::string, int64_t>& sizes);

/// Checks the examples, and declares their shapes. A dimension's name then has that size in the other inputs too.
void fix_shapes(std::vector<ValueInfo>& inputs, const std::vector<Input>& examples);

/// Throws InvalidArgument, saying what was expected, unless the value is as declared.
void check_input(const ValueInfo& declared, const Value& value);

/// Checks a call's inputs and puts them in the graph's order. The result is longer than `required` only if an
/// overridable initializer is among them; then those that are not hold nothing.
std::vector<Value> arrange_inputs(const std::vector<Input>& inputs, const std::vector<ValueInfo>& required,
                                  const std::vector<ValueInfo>& overridable);

/// The position of each named output. Throws InvalidArgument for an unknown name.
std::vector<size_t> find_outputs(const std::vector<std::string>& names, const std::vector<ValueInfo>& outputs);

}  // namespace turnout
