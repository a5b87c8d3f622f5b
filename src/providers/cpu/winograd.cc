#include <algorithm>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/winograd_weights.h"

namespace turnout::cpu {
namespace {

constexpr int64_t kStrip = WinogradWeights::kStrip;

/// The tiles along one axis. With a dilation, each phase is a convolution of its own.
struct TileAxis {
  TileAxis(const WindowAxis& window, WinogradAxis form, int64_t pieces)
      : window(window),
        form(form),
        per_phase(divide_up(divide_up(window.output, window.dilation), form.outputs) + pieces - 1),
        count(per_phase * std::min(window.dilation, window.output)) {}

  int64_t first_output(int64_t tile) const { return tile / per_phase + tile % per_phase * form.outputs * window.dilation; }
  /// None for the tiles at the end of a phase, which only the later pieces of the kernel read.
  int64_t outputs_from(int64_t first) const {
    if (first + (form.outputs - 1) * window.dilation < window.output) return form.outputs;
    return first < window.output ? divide_up(window.output - first, window.dilation) : 0;
  }

  WindowAxis window;
  WinogradAxis form;
  int64_t per_phase;
  int64_t count;
};

/// A block of tiles goes to the points, through a matrix product at each, and back, all in one thread's cache.
class WinogradKernel final : public WeightedKernel {
 public:
  WinogradKernel(const ChannelsLastConv& op, const Machine& machine, WinogradKind kind, const Shape& weights)
      : WeightedKernel(op, machine),
        conv_(op.conv),
        kind_(kind),
        form_(kWinogradForms[kind]),
        weights_(machine.vector, kind, weights),
        zeros_(weights[1]) {}
  std::string_view name() const override { return "winograd"; }

 private:
  struct Tiling {
    TileAxis down;
    TileAxis across;
    int64_t tiles;
    int64_t filters;
  };
  /// A tile's first output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };
  /// Both are [point][tile][channel].
  struct Block {
    int64_t first;
    int64_t tiles;
    float* inputs;
    int64_t input_stride;
    float* sums;
    int64_t sum_stride;
  };

  static Corner corner_of(const Tiling& tiling, int64_t tile) {
    const int64_t row = tile / tiling.across.count;
    return {row / tiling.down.count, tiling.down.first_output(row % tiling.down.count),
            tiling.across.first_output(tile % tiling.across.count)};
  }

  int64_t packed_size(const Shape& /*weights*/) const override { return weights_.size(); }

  void pack(const float* source, const Shape& /*weights*/, float* target) const override {
    weights_.pack(source, epilogue().scale, target);
  }

  void transform_input(const Tiling& tiling, const float* x, const Block& block) const {
    const WindowAxis& down = tiling.down.window;
    const WindowAxis& across = tiling.across.window;
    const int64_t channels = weights_.channels();
    for (int64_t tile = 0; tile < block.tiles + weights_.pieces() - 1; ++tile) {
      const Corner corner = corner_of(tiling, block.first + tile);
      const float* pixels[kMostWinogradPoints];
      const float** pixel = pixels;
      for (int i = 0; i < form_.down.points(); ++i) {
        const int64_t row = corner.y - down.pad_begin + i * down.dilation;
        const bool has_row = row >= 0 && row < down.input && block.first + tile < tiling.tiles;
        const int64_t start = (corner.image * down.input + row) * across.input;
        for (int j = 0; j < form_.across.points(); ++j) {
          const int64_t column = corner.x - across.pad_begin + j * across.dilation;
          *pixel++ = has_row && column >= 0 && column < across.input ? x + (start + column) * channels : zeros_.data();
        }
      }
      machine().vector.winograd_input(kind_, {pixels, channels, block.inputs + tile * channels, block.input_stride});
    }
  }

  void multiply(const Block& block, const float* weights, int64_t strip) const {
    const PanelLayout layout = weights_.layout_of(strip);
    weights += weights_.offset(strip);
    for (int point = 0; point < form_.points(); ++point, weights += layout.size()) {
      const Segment rows = weights_.rows_at(point);
      for (int64_t panel = 0; panel < layout.panels(); ++panel) {
        const float* start = weights + layout.offset(panel, rows.offset);
        const int64_t size = rows.length * layout.width_of(panel);
        machine().vector.multiply_panel({.a = block.inputs + point * block.input_stride,
                                         .a_stride = weights_.channels(),
                                         .segments = {&rows, 1},
                                         .panel = start,
                                         .rows = block.tiles,
                                         .columns = layout.width_of(panel),
                                         .c = block.sums + point * block.sum_stride + layout.first_column(panel),
                                         .c_stride = kStrip,
                                         .next_panel = start + size,
                                         .next_panel_size = size});
      }
    }
  }

  void transform_output(const Tiling& tiling, const Block& block, int64_t strip, const Buffers& buffers,
                        const Finish& finish) const {
    const WindowAxis& down = tiling.down.window;
    const WindowAxis& across = tiling.across.window;
    WinogradOutput output = {.point_stride = block.sum_stride,
                             .channels = weights_.filters_in(strip),
                             .bias = buffers.bias != nullptr ? buffers.bias + strip * kStrip : nullptr,
                             .clamp = finish.clamp,
                             .row_stride = down.dilation * across.output * tiling.filters,
                             .pixel_stride = across.dilation * tiling.filters};
    for (int64_t tile = 0; tile < block.tiles; ++tile) {
      const Corner corner = corner_of(tiling, block.first + tile);
      output.rows = tiling.down.outputs_from(corner.y);
      output.pixels = tiling.across.outputs_from(corner.x);
      if (output.rows == 0 || output.pixels == 0) continue;
      const int64_t at =
          ((corner.image * down.output + corner.y) * across.output + corner.x) * tiling.filters + strip * kStrip;
      output.sums = block.sums + tile * kStrip;
      output.residual = finish.residual != nullptr ? finish.residual + at : nullptr;
      output.target = buffers.y + at;
      machine().vector.winograd_output(kind_, output);
      for (int64_t row = 0; finish.activation != nullptr && row < output.rows; ++row) {
        float* target = output.target + row * output.row_stride;
        const ElementSource result = {target, output.pixel_stride};
        finish.activation->run(machine().vector, {&result, 1}, target, output.pixel_stride, output.pixels,
                               output.channels);
      }
    }
  }

  Block make_block(int64_t first, int64_t end) const {
    // An odd number of cache lines apart, so that the points do not all fall into one set of the cache.
    const auto spaced = [](int64_t floats) { return round_up(floats, 32) + 16; };
    const int64_t input_stride = spaced((end - first + weights_.pieces() - 1) * weights_.channels());
    const int64_t sum_stride = spaced((end - first) * kStrip);
    float* memory = thread_scratch(form_.points() * (input_stride + sum_stride));
    return {first, end - first, memory, input_stride, memory + form_.points() * input_stride, sum_stride};
  }

  Product bind_product(const Shape& x, const Shape& weights, const Shape& y) const override {
    const Volume volume = as_volume(conv_.window.resolve(spatial_sizes(x), kernel_sizes(weights)));
    const TileAxis down(volume[1], form_.down, 1);
    const TileAxis across(volume[2], form_.across, weights_.pieces());
    const Tiling tiling = {down, across, x.front() * down.count * across.count, y.back()};
    // A block should leave half of L2 to the weights that stream past, but needs some tiles to be worth their fetch.
    const int64_t tile_floats = form_.points() * (weights_.channels() + kStrip);
    const int64_t most_tiles = std::clamp<int64_t>(machine().level2_floats / 2 / tile_floats, tune("WT", 30), 96);
    int64_t blocks = divide_up(tiling.tiles, most_tiles);
    const int64_t threads = machine().pool->threads();
    const int64_t groups = std::min(weights_.strips(), blocks % threads == 0 ? 1 : blocks < 3 * threads ? threads : 1);
    while (blocks * groups % threads != 0 && blocks * groups < 8 * threads && tiling.tiles / (blocks + 1) >= 6) ++blocks;
    return {[=, this](const Buffers& buffers, const Finish& finish) {
      // Blocks start at multiples of the product's six rows, where there are enough of those.
      const int64_t unit = tiling.tiles >= 12 * blocks ? 6 : 1;
      const auto start_of = [&](int64_t block) {
        return std::min(tiling.tiles, divide_up(tiling.tiles, unit) * block / blocks * unit);
      };
      machine().pool->run(blocks * groups, [&](int64_t task) {
        const int64_t group = task / blocks;
        const Block block = make_block(start_of(task % blocks), start_of(task % blocks + 1));
        transform_input(tiling, buffers.x, block);
        const int64_t end = weights_.strips() * (group + 1) / groups;
        for (int64_t strip = weights_.strips() * group / groups; strip < end; ++strip) {
          multiply(block, buffers.weights, strip);
          transform_output(tiling, block, strip, buffers, finish);
        }
      });
    }};
  }

  const Conv& conv_;
  WinogradKind kind_;
  WinogradForm form_;
  WinogradWeights weights_;
  std::vector<float> zeros_;
};

std::optional<WinogradKind> choose_winograd(const Conv& conv, const Shape& weights, const Fact& result) {
  const bool has_unit_strides = std::ranges::count(conv.window.strides, 1) == std::ssize(conv.window.strides);
  // With fewer channels the transforms cost more than they save.
  if (conv.group != 1 || !has_unit_strides || weights.size() > 4 || weights[0] < 16 || weights[1] < 16) return {};
  if (!result.shape) return {};
  const Dims& y = *result.shape;
  // A size that only the run knows is taken to be large.
  const auto size_of = [](const Dim& dim) { return dim.is_constant() ? dim.value() : 64; };
  const int64_t height = weights.size() == 4 ? weights[2] : 1;
  const int64_t rows = weights.size() == 4 ? size_of(y[1]) : 1;
  const int64_t columns = size_of(y.end()[-2]);
  if (height == 1 && weights.back() >= 3) {
    if (columns < 8 || rows * columns < 32 || weights[0] < 32 || weights[1] < 32) return {};
    return weights.back() == 3 ? kShortLine : kLongLine;
  }
  if (height != 3 || weights.back() != 3 || std::min(rows, columns) < 2 || rows * columns < 16) return {};
  // Large tiles make the weights four times as large, which takes many tiles to repay once they outgrow the caches.
  const int64_t large_tiles = divide_up(rows, 4) * divide_up(columns, 4);
  const bool is_known = y[1].is_constant() && y[2].is_constant();
  const int64_t pairs = weights[0] * weights[1];
  return large_tiles >= 9 && pairs <= (is_known ? 640 * 640 : 384 * 384) ? kLargeSquare : kSmallSquare;
}

}  // namespace

std::unique_ptr<Kernel> make_winograd_kernel(const ChannelsLastConv& op, const Node& node, const Machine& machine,
                                             WeightStore& weights) {
  const ConstantPtr& constant = node.input(1)->fact.constant;
  if (!machine.allows_winograd || constant == nullptr) return nullptr;
  const std::optional<WinogradKind> kind = choose_winograd(op.conv, constant->shape(), node.output()->fact);
  if (!kind) return nullptr;
  auto kernel = std::make_unique<WinogradKernel>(op, machine, *kind, constant->shape());
  kernel->pack_if_constant(node, weights);
  return kernel;
}

}  // namespace turnout::cpu
