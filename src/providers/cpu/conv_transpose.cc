#include <algorithm>

#include "base/arithmetic.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/gemm_plan.h"

namespace turnout::cpu {
namespace {

/// The input position that reaches `output` through `tap`, or -1.
int64_t source_position(const WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t scaled = output + axis.pad_begin - tap * axis.dilation;
  return scaled >= 0 && scaled % axis.stride == 0 && scaled / axis.stride < axis.input ? scaled / axis.stride : -1;
}

/// One matrix product for each tap and group gives what every input pixel adds through that tap. Each output row then
/// gathers its share, so no two threads write to one place.
class ConvTransposeKernel final : public WeightedKernel {
 public:
  ConvTransposeKernel(const ChannelsLastConvTranspose& op, const Machine& machine)
      : WeightedKernel(op, machine), conv_(op.conv) {}
  std::string_view name() const override { return "transposed convolution"; }

 private:
  PanelLayout layout_of(const Shape& weights) const { return {machine().vector, weights[0] / conv_.group, weights[1]}; }

  int64_t packed_size(const Shape& weights) const override {
    return checked_multiply(conv_.group * element_count(kernel_sizes(weights)), layout_of(weights).size());
  }

  void pack(const float* source, const Shape& weights, float* target) const override {
    const PanelLayout layout = layout_of(weights);
    const int64_t taps = element_count(kernel_sizes(weights));
    const int64_t filters = weights[1];
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t group = 0; group < conv_.group; ++group, target += layout.size()) {
        layout.pack({source + group * (weights[0] / conv_.group) * filters * taps + tap, filters * taps, taps}, target);
        for (int64_t panel = 0; panel < layout.panels() && !epilogue().scale.empty(); ++panel) {
          layout.scale(panel, epilogue().scale.data() + group * filters, target);
        }
      }
    }
  }

  /// `parts` is [tap][input pixel][channel].
  void gather_row(const Volume& volume, int64_t channels, const float* parts, int64_t part_size, int64_t row,
                  float* y) const {
    const auto& [depth, down, across] = volume;
    const int64_t plane = row / down.output;
    for (int64_t tap = 0; tap < depth.kernel * down.kernel; ++tap) {
      const int64_t z = source_position(depth, plane % depth.output, tap / down.kernel);
      const int64_t source_y = source_position(down, row % down.output, tap % down.kernel);
      if (z < 0 || source_y < 0) continue;
      const int64_t source_row = (plane / depth.output * depth.input + z) * down.input + source_y;
      for (int64_t k = 0; k < across.kernel; ++k) {
        const int64_t shift = k * across.dilation - across.pad_begin;
        const int64_t first = shift < 0 ? divide_up(-shift, across.stride) : 0;
        const int64_t end =
            shift < across.output ? std::min(across.input, divide_up(across.output - shift, across.stride)) : 0;
        if (first >= end) continue;
        const float* source =
            parts + (tap * across.kernel + k) * part_size + (source_row * across.input + first) * channels;
        float* target = y + (first * across.stride + shift) * channels;
        const int64_t stride = across.stride * channels;
        machine().vector.map_block({ElementOp::Add},
                                   {{target, stride}, {source, channels}, target, stride, end - first, channels});
      }
    }
  }

  Product bind_product(const Shape& x, const Shape& weights, const Shape& y) const override {
    const Volume volume = as_volume(conv_.resolve(spatial_sizes(x), kernel_sizes(weights)));
    const int64_t groups = conv_.group;
    const int64_t inputs = weights[0] / groups;
    const int64_t filters = weights[1];
    const int64_t channels = y.back();
    const int64_t taps = element_count(kernel_sizes(weights));
    const int64_t pixels = x.front() * element_count(spatial_sizes(x));
    const int64_t part_size = checked_multiply(pixels, channels);
    const int64_t matrix_size = layout_of(weights).size();
    const int64_t row_size = volume[2].output * channels;
    const int64_t rows = element_count(y) / row_size;
    GemmPlan plan(machine(), {taps * groups, pixels, filters, {{0, inputs}}, x.back(), channels});
    auto run = [=, this, plan = std::move(plan)](const Buffers& buffers, const Finish& finish) {
      const auto operands_of = [&](int64_t index) {
        const int64_t group = index % groups;
        return GemmOperands{buffers.x + group * inputs, buffers.weights + index * matrix_size, nullptr,
                            index / groups * part_size + group * filters};
      };
      plan.run(operands_of, buffers.scratch, {});
      machine().pool->run_ranges(
          rows, 4 * kStreamingCost * static_cast<double>(row_size), [&](int64_t begin, int64_t end) {
            const float nothing = 0;
            const ElementSource start =
                buffers.bias != nullptr ? ElementSource{buffers.bias} : ElementSource{&nothing, 0, true};
            for (int64_t row = begin; row < end; ++row) {
              float* target = buffers.y + row * row_size;
              machine().vector.map_block({ElementOp::Affine, 1, 0},
                                         {start, start, target, channels, volume[2].output, channels});
              gather_row(volume, channels, buffers.scratch, part_size, row, target);
              finish_rows(machine().vector, finish, row * row_size, row_size, buffers.y);
            }
          });
    };
    return {std::move(run), checked_multiply(taps, part_size)};
  }

  const ConvTranspose& conv_;
};

}  // namespace

std::unique_ptr<Kernel> ChannelsLastConvTranspose::make_kernel(const Node& node, const Machine& machine,
                                                               WeightStore& weights) const {
  return make_weighted_kernel<ConvTransposeKernel>(*this, node, machine, weights);
}

}  // namespace turnout::cpu
