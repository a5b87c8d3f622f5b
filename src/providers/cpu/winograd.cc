#include <algorithm>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/lookahead.h"
#include "providers/cpu/winograd_tiles.h"
#include "providers/cpu/winograd_weights.h"

namespace turnout::cpu {
namespace {

/// A kernel of one column is taken for one of one row, on the image turned on its side.
bool is_upright(const Shape& weights) { return weights.size() == 4 && weights[3] == 1; }

/// A block of tiles goes to the points, through a matrix product at each, and back, all in one thread's cache.
class WinogradKernel final : public WeightedKernel {
 public:
  WinogradKernel(const ChannelsLastConv& op, const Machine& machine, WinogradKind kind, const Shape& weights)
      : WeightedKernel(op, machine),
        conv_(op.conv),
        kind_(kind),
        form_(kWinogradForms[kind]),
        weights_(machine.vector, kind, weights[0], weights[1], is_upright(weights) ? weights[2] : weights.back()),
        zeros_(weights[1]) {}
  std::string_view name() const override { return "winograd"; }

 private:
  static constexpr int64_t kStrip = WinogradWeights::kStrip;

  struct Plan {
    Tiling tiling;
    /// For each piece of the kernel, its tile's channels.
    std::vector<Segment> pieces = {};
    int64_t blocks = 1;
    /// Of strips. Each transforms the block's input for itself, which is cheaper than fetching it from another core.
    int64_t groups = 1;
    bool fetches_activations = false;
  };

  /// Both buffers are [point][tile][channel].
  struct Block {
    int64_t first;
    int64_t tiles;
    int64_t input_tiles;
    float* inputs;
    int64_t input_stride;
    float* sums;
    int64_t sum_stride;
  };

  int64_t packed_size(const Shape& /*weights*/) const override { return weights_.size(); }

  void pack(const float* source, const Shape& /*weights*/, float* target) const override {
    machine().pool->run(weights_.strips(),
                        [&](int64_t strip) { weights_.pack(source, epilogue().scale, strip, target); });
  }

  Block make_block(const Plan& plan, int64_t index) const {
    // Blocks start at multiples of the product's six rows, where there are enough of those.
    const int64_t all = plan.tiling.tiles();
    const int64_t unit = all >= 12 * plan.blocks ? 6 : 1;
    const auto start_of = [&](int64_t block) {
      return std::min(all, divide_up(all, unit) * block / plan.blocks * unit);
    };
    const int64_t tiles = start_of(index + 1) - start_of(index);
    const int64_t input_tiles = tiles + (weights_.pieces() - 1) * plan.tiling.across.phases;
    // An odd number of cache lines apart, so that the points do not all fall into one set of the cache.
    const auto spaced = [](int64_t floats) { return round_up(floats, 32) + 16; };
    const int64_t input_stride = spaced(input_tiles * weights_.channels());
    const int64_t sum_stride = spaced(tiles * sum_width());
    float* memory = thread_scratch(form_.points() * (input_stride + sum_stride));
    return {start_of(index), tiles, input_tiles, memory, input_stride, memory + form_.points() * input_stride,
            sum_stride};
  }

  int64_t sum_width() const { return round_up(weights_.filters_in(0), machine().vector.lanes); }

  void transform_input(const Tiling& tiling, const float* x, const Block& block) const {
    const float* pixels[kMostWinogradPoints];
    WinogradInput input = {pixels, weights_.channels(), block.inputs, block.input_stride};
    TileCursor cursor(tiling, block.first);
    for (int64_t tile = 0; tile < block.input_tiles; ++tile, cursor.advance(), input.target += input.channels) {
      cursor.find_pixels(x, zeros_.data(), pixels);
      machine().vector.winograd_input(kind_, input);
    }
  }

  /// This block's output and the next one's input. In a line, both are contiguous.
  Lookahead look_ahead(const Tiling& tiling, const Block& block, const Buffers& buffers, const Finish& finish) const {
    const int64_t pixels = block.tiles * form_.across.outputs;
    const int64_t output =
        std::min(TileCursor(tiling, block.first).output_offset(), tiling.images * tiling.output_size);
    const int64_t output_count =
        std::min(pixels * tiling.across.output_stride, tiling.images * tiling.output_size - output);
    const int64_t input =
        std::min(TileCursor(tiling, block.first + block.input_tiles).input_offset(), tiling.images * tiling.input_size);
    Lookahead lookahead;
    lookahead.add(buffers.y + output, output_count);
    if (finish.residual != nullptr) lookahead.add(finish.residual + output, output_count);
    lookahead.add(buffers.x + input, std::min(pixels * weights_.channels(), tiling.images * tiling.input_size - input));
    lookahead.spread_over((form_.points() - 1) * weights_.layout_of(0).panels());
    return lookahead;
  }

  void multiply(const Plan& plan, const Block& block, const float* weights, int64_t strip, Lookahead* lookahead) const {
    const PanelLayout layout = weights_.layout_of(strip);
    weights += weights_.offset(strip);
    PanelProduct product = {.a_stride = weights_.channels(), .rows = block.tiles, .c_stride = sum_width()};
    for (int point = 0; point < form_.points(); ++point, weights += layout.size()) {
      const Segment pieces = weights_.pieces_at(point);
      product.a = block.inputs + point * block.input_stride;
      product.segments = std::span(plan.pieces).subspan(pieces.offset, pieces.length);
      for (int64_t panel = 0; panel < layout.panels(); ++panel) {
        product.panel = weights + layout.offset(panel, pieces.offset * weights_.channels());
        product.columns = layout.width_of(panel);
        product.c = block.sums + point * block.sum_stride + layout.first_column(panel);
        product.next_panel_size = pieces.length * weights_.channels() * product.columns;
        product.next_panel = product.panel + product.next_panel_size;
        if (lookahead != nullptr && pieces.length != 0) lookahead->hand_to(product);
        machine().vector.multiply_panel(product);
      }
    }
  }

  void transform_output(const Tiling& tiling, const Block& block, int64_t strip, const Buffers& buffers,
                        const Finish& finish) const {
    WinogradOutput output = {.sums = block.sums,
                             .point_stride = block.sum_stride,
                             .channels = weights_.filters_in(strip),
                             .bias = buffers.bias != nullptr ? buffers.bias + strip * kStrip : nullptr,
                             .clamp = finish.clamp,
                             .row_stride = tiling.down.window.dilation * tiling.down.output_stride,
                             .pixel_stride = tiling.across.window.dilation * tiling.across.output_stride};
    const int64_t tile_stride = sum_width();
    TileCursor cursor(tiling, block.first);
    for (int64_t tile = 0; tile < block.tiles; ++tile, cursor.advance(), output.sums += tile_stride) {
      output.rows = cursor.rows();
      output.pixels = cursor.pixels();
      if (output.rows == 0 || output.pixels == 0) continue;
      const int64_t at = cursor.output_offset() + strip * kStrip;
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

  Plan make_plan(const Shape& x, const Shape& weights, const Shape& y) const {
    const Volume volume = as_volume(conv_.window.resolve(spatial_sizes(x), kernel_sizes(weights)));
    const auto axis = [&](size_t index, WinogradAxis form, int64_t pieces) {
      return TileAxis(volume[index], form, pieces, x.back() * (index == 1 ? volume[2].input : 1),
                      y.back() * (index == 1 ? volume[2].output : 1));
    };
    const size_t across = is_upright(weights) ? 1 : 2;
    Plan plan = {{x.front(), axis(3 - across, form_.down, 1), axis(across, form_.across, weights_.pieces()),
                  element_count(x) / x.front(), element_count(y) / y.front()}};
    for (int64_t piece = 0; piece < weights_.pieces(); ++piece)
      plan.pieces.push_back({piece * plan.tiling.across.phases * x.back(), x.back()});
    plan.fetches_activations = form_.down.taps == 1 && plan.tiling.across.input_stride == x.back() &&
                               weights_.size() <= machine().level2_floats / 2;

    // A block should leave half of L2 to the weights that stream past, but needs some tiles to be worth their fetch.
    const int64_t tile_floats = form_.points() * (x.back() + sum_width());
    const int64_t tiles = plan.tiling.tiles();
    plan.blocks = divide_up(tiles, std::clamp<int64_t>(machine().level2_floats / 2 / tile_floats, 36, 96));
    const int64_t threads = machine().pool->threads();
    if (plan.blocks % threads != 0 && plan.blocks < 3 * threads) plan.groups = std::min(weights_.strips(), threads);
    const auto is_uneven = [&] {
      return plan.blocks * plan.groups % threads != 0 && plan.blocks * plan.groups < 8 * threads;
    };
    while (is_uneven() && tiles / (plan.blocks + 1) >= 6) ++plan.blocks;
    return plan;
  }

  Product bind_product(const Shape& x, const Shape& weights, const Shape& y) const override {
    return {[this, plan = make_plan(x, weights, y)](const Buffers& buffers, const Finish& finish) {
      machine().pool->run(plan.blocks * plan.groups, [&](int64_t task) {
        const int64_t group = task / plan.blocks;
        const Block block = make_block(plan, task % plan.blocks);
        transform_input(plan.tiling, buffers.x, block);
        Lookahead lookahead = plan.fetches_activations ? look_ahead(plan.tiling, block, buffers, finish) : Lookahead();
        const int64_t end = weights_.strips() * (group + 1) / plan.groups;
        for (int64_t strip = weights_.strips() * group / plan.groups; strip < end; ++strip) {
          multiply(plan, block, buffers.weights, strip, plan.fetches_activations ? &lookahead : nullptr);
          transform_output(plan.tiling, block, strip, buffers, finish);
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

}  // namespace

std::unique_ptr<Kernel> make_winograd_kernel(const ChannelsLastConv& op, const Node& node, const Machine& machine,
                                             WeightStore& weights) {
  const ConstantPtr& constant = node.input(1)->fact.constant;
  const std::optional<Dims>& y = node.output()->fact.shape;
  const Window& window = op.conv.window;
  if (!machine.allows_winograd || constant == nullptr || op.conv.group != 1) return nullptr;
  const Shape& shape = constant->shape();
  if (shape.size() > 4 || !y || y->size() != shape.size()) return nullptr;
  if (std::ranges::count(window.strides, 1) != std::ssize(window.strides)) return nullptr;
  const bool is_line = shape.size() == 3 || shape[2] == 1 || shape[3] == 1;
  const std::optional<WinogradKind> kind = is_line ? choose_line(window, shape, *y) : choose_square(window, shape, *y);
  if (!kind) return nullptr;
  auto kernel = std::make_unique<WinogradKernel>(op, machine, *kind, shape);
  kernel->pack_if_constant(node, weights);
  return kernel;
}

}  // namespace turnout::cpu
