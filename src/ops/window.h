#pragma once

#include <span>
#include <vector>

#include "graph/dim.h"

namespace turnout {

class NodeReader;

enum class AutoPad { NotSet, Valid, SameUpper, SameLower };

/// How a window moves along one axis. Position o covers `o * stride - pad_begin + k * dilation` for k below `kernel`.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

/// The geometry that convolutions and pools share. An empty list has its default.
struct Window {
  Window() = default;
  explicit Window(NodeReader& node);

  /// The spatial sizes of the result. Throws if the attributes do not fit the rank, or the window the input.
  Dims output_sizes(std::span<const Dim> input, std::span<const Dim> kernel_sizes) const;
  /// The same geometry in integers, with automatic padding worked out.
  std::vector<WindowAxis> resolve(std::span<const int64_t> input, std::span<const int64_t> kernel_sizes) const;

  std::vector<int64_t> kernel;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads;
  AutoPad auto_pad = AutoPad::NotSet;
  bool ceil_mode = false;
};

}  // namespace turnout
