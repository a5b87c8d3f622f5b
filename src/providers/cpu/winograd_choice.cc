#include "providers/cpu/winograd_choice.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "passes/exactness.h"
#include "providers/cpu/winograd_tiles.h"

namespace turnout::cpu {
namespace {

/// A size that only the run knows is taken to be large.
int64_t expected_size(const Dim& size, size_t axes = 2) {
  return size.is_constant() ? size.value() : axes == 1 ? 1024 : 64;
}

/// Each phase of a dilation needs whole tiles, however few outputs it has.
double tiles_per_output(int64_t outputs, int64_t dilation, WinogradAxis form) {
  const TileAxis axis({.output = outputs, .dilation = dilation}, form, 1, 0, 0);
  return static_cast<double>(axis.count) / static_cast<double>(outputs);
}

std::optional<WinogradKind> choose_line(const Window& window, const Shape& weights, const Dims& y) {
  const size_t axes = weights.size() - 2;
  const size_t axis = is_upright(weights) ? 0 : axes - 1;
  const int64_t taps = weights[2 + axis];
  const int64_t length = expected_size(y[1 + axis], axes);
  const int64_t lines = axes == 2 ? expected_size(y[2 - axis]) : 1;
  if (taps < 3 || length < 8 || lines < divide_up(32, length) || weights[0] < 32 || weights[1] < 32)
    return std::nullopt;
  // Each block transforms anew the tiles that the kernel's later pieces reach.
  const int64_t dilation = window.written_axis(axis, axes).dilation;
  if (taps > 1024 || (taps - 2) / 4 * dilation > 32) return std::nullopt;
  const WinogradKind kind = taps == 3 ? kShortLine : kLongLine;
  return tiles_per_output(length, dilation, kWinogradForms[kind].across) < 0.4 ? std::optional(kind) : std::nullopt;
}

std::optional<WinogradKind> choose_square(const Window& window, const Shape& weights, const Dims& y) {
  const int64_t rows = expected_size(y[1]);
  const int64_t columns = expected_size(y[2]);
  // With fewer channels the transforms cost more than they save.
  if (weights[2] != 3 || weights[3] != 3 || weights[0] < 16 || weights[1] < 16) return std::nullopt;
  if (std::min(rows, columns) < 2 || rows < divide_up(16, columns)) return std::nullopt;
  // Large tiles make the weights four times as large, which takes many tiles to repay once they outgrow the caches.
  const int64_t most_pairs = y[1].is_constant() && y[2].is_constant() ? 640 * 640 : 384 * 384;
  const bool has_many_tiles = divide_up(rows, 4) >= divide_up(9, divide_up(columns, 4));
  const auto products_per_output = [&](WinogradKind kind) {
    const WinogradForm form = kWinogradForms[kind];
    return form.points() * tiles_per_output(rows, window.written_axis(0, 2).dilation, form.down) *
           tiles_per_output(columns, window.written_axis(1, 2).dilation, form.across);
  };
  const bool large_pays = has_many_tiles && weights[0] * weights[1] <= most_pairs &&
                          products_per_output(kLargeSquare) < products_per_output(kSmallSquare);
  const WinogradKind kind = large_pays ? kLargeSquare : kSmallSquare;
  // Against nine, and the transforms are not free.
  return products_per_output(kind) < 7 ? std::optional(kind) : std::nullopt;
}

/// The transforms would turn exact sums into noise, and let a pixel leak through a weight of zero. So the method is
/// only for filters that look trained: not round, and hardly ever zero, except in channels that no filter reads.
std::optional<std::vector<float>> gains_of_trained_filters(const std::byte* elements, const Shape& shape) {
  const int64_t channels = shape[1];
  const int64_t taps = element_count(kernel_sizes(shape));
  std::vector<float> gains(channels);
  std::vector<float> filter(channels * taps);
  int64_t most_zeros = 0;
  int64_t most_unread = 0;
  for (int64_t index = 0; index < shape[0]; ++index, elements += filter.size() * sizeof(float)) {
    std::memcpy(filter.data(), elements, filter.size() * sizeof(float));
    const int64_t zeros = std::ranges::count(filter, 0.0F);
    if (zeros == std::ssize(filter)) continue;
    if (std::ranges::all_of(filter, is_round)) return std::nullopt;
    most_zeros = std::max(most_zeros, zeros);
    int64_t unread = 0;
    for (int64_t channel = 0; channel < channels; ++channel) {
      const auto kernel = std::span(filter).subspan(channel * taps, taps);
      float squares = 0;
      for (const float weight : kernel) squares += weight * weight;
      gains[channel] += squares;
      unread += zeros >= taps && std::ranges::count(kernel, 0.0F) == taps ? 1 : 0;
    }
    most_unread = std::max(most_unread, unread);
  }
  const int64_t dead = std::ranges::count(gains, 0.0F);
  if (most_unread > dead || 16 * (most_zeros - dead * taps) >= (channels - dead) * taps) return std::nullopt;
  if (!std::ranges::all_of(gains, [](float gain) { return gain < 1e30F; })) return std::nullopt;
  const float largest = std::ranges::max(gains);
  // A floor, since subnormal factors are slow.
  for (float& gain : gains) gain = std::max(gain / largest, 1e-12F);
  return gains;
}

}  // namespace

std::optional<WinogradChoice> choose_winograd(const ChannelsLastConv& op, const Node& node) {
  const ConstantPtr& constant = node.input(1)->fact.constant;
  const std::optional<Dims>& y = node.output()->fact.shape;
  const Window& window = op.conv.window;
  if (op.is_rounding_sensitive || constant == nullptr || op.conv.group != 1) return std::nullopt;
  const Shape& shape = constant->shape();
  if (shape.size() > 4 || !y || y->size() != shape.size()) return std::nullopt;
  if (std::ranges::count(window.strides, 1) != std::ssize(window.strides)) return std::nullopt;
  const bool is_line = shape.size() == 3 || shape[2] == 1 || shape[3] == 1;
  const std::optional<WinogradKind> kind = is_line ? choose_line(window, shape, *y) : choose_square(window, shape, *y);
  if (!kind) return std::nullopt;
  std::optional<std::vector<float>> gains;
  constant->read_in_place([&](const std::byte* elements) { gains = gains_of_trained_filters(elements, shape); });
  if (!gains) return std::nullopt;
  return WinogradChoice{*kind, std::move(*gains)};
}

}  // namespace turnout::cpu
