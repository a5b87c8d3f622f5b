#include "providers/cpu/channels_last.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/inference.h"
#include "tensor/strides.h"

namespace turnout::cpu {
namespace {

Dims channels_first(const Dims& shape) { return permuted(shape, to_channels_first(shape.size())); }
Dims channels_last(const Dims& shape) { return permuted(shape, to_channels_last(shape.size())); }

}  // namespace

std::vector<int64_t> to_channels_last(size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

std::vector<int64_t> to_channels_first(size_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Volume as_volume(const std::vector<WindowAxis>& axes) {
  Volume volume;
  std::copy(axes.rbegin(), axes.rend(), volume.rbegin());
  return volume;
}

WindowRow window_row(const Volume& volume, int64_t channels, const float* x, int64_t flat_row, int64_t& first_tap_row) {
  const WindowAxis& down = volume[1];
  const WindowAxis& across = volume[2];
  const int64_t top = flat_row % down.output * down.stride - down.pad_begin;
  const int64_t end_tap = top < down.input ? std::min(down.kernel, divide_up(down.input - top, down.dilation)) : 0;
  first_tap_row = std::min(end_tap, top < 0 ? divide_up(-top, down.dilation) : 0);
  const int64_t row_size = across.input * channels;
  const int64_t first_row = end_tap > first_tap_row ? top + first_tap_row * down.dilation : 0;
  return {.input = x + (flat_row / down.output * down.input + first_row) * row_size,
          .input_rows = end_tap - first_tap_row,
          .input_row_stride = down.dilation * row_size,
          .input_width = across.input,
          .channels = channels,
          .kernel_width = across.kernel,
          .stride = across.stride,
          .dilation = across.dilation,
          .pad_left = across.pad_begin,
          .output = nullptr,
          .output_width = across.output};
}

Dims ChannelsLastConv::product_shape(const Dims& x, const Dims& weights) const {
  return channels_last(conv.result_shape(channels_first(x), weights));
}

Dims ChannelsLastConvTranspose::product_shape(const Dims& x, const Dims& weights) const {
  return channels_last(conv.result_shape(channels_first(x), weights));
}

void ChannelsLastPool::infer(Inference& node) const {
  node.set_shape(0, channels_last(pool.result_shape(channels_first(node.shape(0)))));
}

}  // namespace turnout::cpu
