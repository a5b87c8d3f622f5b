#pragma once

#include <span>
#include <string_view>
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

  /// The attributes of one of `rank` axes, with the pads as written and no sizes.
  WindowAxis written_axis(size_t axis, size_t rank) const;
  /// Throws unless every list is empty or as long as these kernel sizes need, and `kernel` agrees with them.
  void check(std::span<const Dim> kernel_sizes) const;
  bool pads_automatically() const { return auto_pad == AutoPad::SameUpper || auto_pad == AutoPad::SameLower; }

  std::vector<int64_t> kernel;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads;
  AutoPad auto_pad = AutoPad::NotSet;
  bool ceil_mode = false;
  /// As in onnxruntime's pools, an input that is less than a stride too short still gets one window, which hangs over.
  bool may_overhang = false;
};

/// One element of the kernel, laid on `count` neighbouring outputs of one channel. Their inputs lie the last axis's
/// stride apart, and none is padding.
struct WindowRun {
  int64_t tap;
  int64_t input;
  int64_t output;
  int64_t count;
};

/// Every pair of an output and an input under its window, in the kernel's order.
std::vector<WindowRun> window_runs(std::span<const WindowAxis> axes);

/// A list of sizes or steps, each of them from `least` up to a limit that keeps their products within 64 bits.
std::vector<int64_t> read_window_list(const NodeReader& node, std::string_view name, int64_t least);

}  // namespace turnout
