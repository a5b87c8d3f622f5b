#include "ops/common/window.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "ops/common/checks.h"
#include "ops/node_reader.h"

namespace turnout {

std::vector<int64_t> read_window_list(const NodeReader& node, std::string_view name, int64_t least) {
  std::vector<int64_t> values = node.integers(name);
  for (const int64_t value : values) {
    require(value >= least && value <= INT32_MAX, ErrorCode::InvalidGraph,
            "the attribute '{}' holds {}, but must hold numbers from {} to {}", name, value, least, INT32_MAX);
  }
  return values;
}

Window::Window(NodeReader& node)
    : kernel(read_window_list(node, "kernel_shape", 1)),
      strides(read_window_list(node, "strides", 1)),
      dilations(read_window_list(node, "dilations", 1)),
      pads(read_window_list(node, "pads", 0)),
      auto_pad(node.choice<AutoPad>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
      ceil_mode(node.flag("ceil_mode")) {
  if (auto_pad != AutoPad::NotSet) pads.clear();
}

void Window::check(std::span<const Dim> kernel_sizes) const {
  const size_t rank = kernel_sizes.size();
  const auto require_length = [rank](const std::vector<int64_t>& list, size_t length, std::string_view name) {
    require(list.empty() || list.size() == length, ErrorCode::InvalidArgument,
            "'{}' has {} entries, but {} spatial axes need {}", name, list.size(), rank, length);
  };
  require_length(kernel, rank, "kernel_shape");
  require_length(strides, rank, "strides");
  require_length(dilations, rank, "dilations");
  require_length(pads, 2 * rank, "pads");
  for (size_t axis = 0; axis < rank; ++axis) {
    require(kernel_sizes[axis] != 0, ErrorCode::InvalidArgument, "the kernel may not be empty");
    if (!kernel.empty()) require_equal(kernel[axis], kernel_sizes[axis], "kernel_shape and the weights' sizes");
  }
}

WindowAxis Window::written_axis(size_t axis, size_t rank) const {
  WindowAxis result;
  if (!strides.empty()) result.stride = strides[axis];
  if (!dilations.empty()) result.dilation = dilations[axis];
  if (!pads.empty() && auto_pad == AutoPad::NotSet) {
    result.pad_begin = pads[axis];
    result.pad_end = pads[rank + axis];
  }
  return result;
}

Dims Window::output_sizes(std::span<const Dim> input, std::span<const Dim> kernel_sizes) const {
  require(input.size() == kernel_sizes.size(), ErrorCode::InvalidArgument,
          "the input has {} spatial axes, but the kernel has {}", input.size(), kernel_sizes.size());
  check(kernel_sizes);
  Dims sizes;
  for (size_t a = 0; a < input.size(); ++a) {
    const WindowAxis axis = written_axis(a, input.size());
    const Dim reach = (kernel_sizes[a] - 1) * axis.dilation + 1;
    if (pads_automatically()) {
      sizes.push_back(ceil_div(input[a], axis.stride));
      continue;
    }
    const Dim padded = input[a] + (axis.pad_begin + axis.pad_end);
    Dim size = floor_div(padded - reach + (ceil_mode ? axis.stride - 1 : 0), axis.stride) + 1;
    // Rounding up may not add a window that starts in the padding at the end.
    if (ceil_mode) size = min(size, ceil_div(input[a] + axis.pad_begin, axis.stride));
    const Dim spare = padded - reach;
    if (may_overhang && !(spare.is_constant() && spare.value() <= -axis.stride)) size = max(size, min(input[a], 1));
    if (size.is_constant() && size.value() < (input[a] == 0 ? 0 : 1)) {
      fail(ErrorCode::InvalidArgument, "a window of {} does not fit into a size of {}, padding included",
           reach.to_string(), padded.to_string());
    }
    sizes.push_back(std::move(size));
  }
  return sizes;
}

std::vector<WindowAxis> Window::resolve(std::span<const int64_t> input, std::span<const int64_t> kernel_sizes) const {
  const Dims outputs = output_sizes(to_dims(input), to_dims(kernel_sizes));
  std::vector<WindowAxis> axes;
  for (size_t a = 0; a < input.size(); ++a) {
    WindowAxis& axis = axes.emplace_back(written_axis(a, input.size()));
    axis.input = input[a];
    axis.output = outputs[a].value();
    axis.kernel = kernel_sizes[a];
    if (!pads_automatically()) continue;
    const int64_t covered = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
    const int64_t total = std::max<int64_t>(covered - axis.input, 0);
    axis.pad_begin = auto_pad == AutoPad::SameUpper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  return axes;
}

std::vector<WindowRun> window_runs(std::span<const WindowAxis> axes) {
  std::vector<WindowRun> runs = {{0, 0, 0, 1}};
  for (const WindowAxis& axis : axes) {
    std::vector<WindowRun> longer;
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t shift = k * axis.dilation - axis.pad_begin;
      const int64_t first = divide_up(std::max<int64_t>(-shift, 0), axis.stride);
      const int64_t end = std::min(axis.output, divide_up(std::max<int64_t>(axis.input - shift, 0), axis.stride));
      const int64_t count = &axis == &axes.back() ? end - first : 1;
      for (int64_t o = first; o < end; o += count) {
        for (const WindowRun& run : runs) {
          longer.push_back({run.tap * axis.kernel + k, run.input * axis.input + o * axis.stride + shift,
                            run.output * axis.output + o, count});
        }
      }
    }
    runs = std::move(longer);
  }
  std::stable_sort(runs.begin(), runs.end(), [](const WindowRun& a, const WindowRun& b) { return a.tap < b.tap; });
  return runs;
}

}  // namespace turnout
