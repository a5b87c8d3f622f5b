#pragma once

#include <initializer_list>
#include <string>

#include "ops/node_reader.h"
#include "ops/spelling.h"

namespace turnout {

/// Adds those of the attributes that the node has, read by `read`, for an expansion to hand on to one of its steps.
template <typename Read>
void forward_attributes(const NodeReader& node, std::initializer_list<const char*> names, const Read& read,
                        PlainAttributes& attributes) {
  for (const char* name : names) {
    if (node.has(name)) attributes.emplace(name, read(name));
  }
}

/// Those of a convolution or a pool.
inline PlainAttributes window_attributes(const NodeReader& node) {
  PlainAttributes attributes;
  forward_attributes(
      node, {"kernel_shape", "strides", "dilations", "pads"}, [&](const char* name) { return node.integers(name); },
      attributes);
  forward_attributes(
      node, {"group", "ceil_mode", "count_include_pad"}, [&](const char* name) { return node.integer(name); },
      attributes);
  forward_attributes(
      node, {"auto_pad"}, [&](const char* name) { return node.text(name); }, attributes);
  return attributes;
}

}  // namespace turnout
