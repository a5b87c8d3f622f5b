#include <algorithm>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/lookahead.h"
#include "providers/cpu/winograd_choice.h"
#include "providers/cpu/winograd_tiles.h"
#include "providers/cpu/winograd_weights.h"

namespace turnout::cpu {
namespace {

// Ordinary tiles have some 36 times the energy of a pixel. At this limit, a window's rounding error is five bits more
// than usual.
constexpr float kMaxEnergyRatio = 4096;
// Below this, squares may have underflowed.
constexpr float kMinEnergy = 1e-30F;

/// A block of tiles goes to the points, through a matrix product at each, and back, all in one thread's cache.
/// The transforms mix a tile's pixels, so one with a NaN, a no-data marker or a window of zeros is summed directly.
class WinogradKernel final : public WeightedKernel {
 public:
  WinogradKernel(const ChannelsLastConv& op, const Machine& machine, WinogradChoice choice, const Shape& weights)
      : WeightedKernel(op, machine),
        conv_(op.conv),
        kind_(choice.kind),
        form_(kWinogradForms[kind_]),
        weights_(machine.vector, kind_, weights[0], weights[1], is_upright(weights) ? weights[2] : weights.back()),
        zeros_(weights[1]),
        gains_(std::move(choice.gains)) {}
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
    TileEnergy* energies;
    /// Room for the windows of one row of a tile.
    float* windows;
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
    const int64_t windows_size = form_.across.outputs * window_size();
    float* inputs = thread_scratch(form_.points() * (input_stride + sum_stride) + windows_size + 2 * input_tiles);
    float* sums = inputs + form_.points() * input_stride;
    float* windows = sums + form_.points() * sum_stride;
    auto* energies = reinterpret_cast<TileEnergy*>(windows + windows_size);
    return {start_of(index), tiles, input_tiles, inputs, input_stride, sums, sum_stride, energies, windows};
  }

  int64_t window_size() const { return weights_.taps() * weights_.channels(); }
  int64_t sum_width() const { return round_up(weights_.filters_in(0), machine().vector.lanes); }

  void transform_input(const Tiling& tiling, const float* x, const Block& block) const {
    const float* pixels[kMaxWinogradPoints];
    WinogradInput input = {pixels, weights_.channels(), gains_.data(), {}, block.inputs, block.input_stride};
    TileCursor cursor(tiling, block.first);
    for (int64_t tile = 0; tile < block.input_tiles; ++tile, cursor.advance(), input.target += input.channels) {
      cursor.find_pixels(x, zeros_.data(), pixels);
      input.witnesses = cursor.witnesses(pixels);
      block.energies[tile] = machine().vector.winograd_input(kind_, input);
    }
  }

  bool is_even(const Tiling& tiling, const Block& block, int64_t tile) const {
    float whole = 0;
    for (int64_t piece = 0; piece < weights_.pieces(); ++piece)
      whole += block.energies[tile + piece * tiling.across.phases].whole;
    // False for a NaN, and for an infinity.
    return whole >= kMinEnergy && whole / block.energies[tile].weakest_witness <= kMaxEnergyRatio;
  }

  void sum_directly(const TileCursor& cursor, const Block& block, int64_t strip, const Buffers& buffers,
                    const WinogradOutput& output) const {
    const PanelLayout layout = weights_.plain_layout_of(strip);
    const Segment window = {0, window_size()};
    for (int64_t row = 0; row < output.rows; ++row) {
      for (int64_t pixel = 0; pixel < output.pixels; ++pixel)
        cursor.copy_window(buffers.x, weights_.channels(), row, pixel, block.windows + pixel * window.length);
      for (int64_t panel = 0; panel < layout.panels(); ++panel) {
        const int64_t column = layout.first_column(panel);
        const int64_t at = row * output.row_stride + column;
        machine().vector.multiply_panel({.a = block.windows,
                                         .a_stride = window.length,
                                         .segments = {&window, 1},
                                         .panel = buffers.weights + weights_.plain_offset(strip) + layout.offset(panel),
                                         .rows = output.pixels,
                                         .columns = layout.columns_in(panel),
                                         .c = output.target + at,
                                         .c_stride = output.pixel_stride,
                                         .bias = output.bias != nullptr ? output.bias + column : nullptr,
                                         .addend = output.residual != nullptr ? output.residual + at : nullptr,
                                         .addend_stride = output.pixel_stride,
                                         .clamp = output.clamp});
      }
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
      if (is_even(tiling, block, tile)) {
        machine().vector.winograd_output(kind_, output);
      } else {
        sum_directly(cursor, block, strip, buffers, output);
      }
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
                               weights_.transformed_size() <= machine().level2_floats / 2;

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
  std::vector<float> gains_;
};

}  // namespace

std::unique_ptr<Kernel> make_winograd_kernel(const ChannelsLastConv& op, const Node& node, const Machine& machine,
                                             WeightStore& weights) {
  std::optional<WinogradChoice> choice = machine.allows_winograd ? choose_winograd(op, node) : std::nullopt;
  if (!choice) return nullptr;
  auto kernel =
      std::make_unique<WinogradKernel>(op, machine, std::move(*choice), node.input(1)->fact.constant->shape());
  kernel->pack_if_constant(node, weights);
  return kernel;
}

}  // namespace turnout::cpu
