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

/// One matrix product for each group gives what every input pixel adds through every tap. Each output row then gathers
/// its share, so no two threads write to one place.
class ConvTransposeKernel final : public WeightedKernel {
 public:
  ConvTransposeKernel(const ChannelsLastConvTranspose& op, const Machine& machine)
      : WeightedKernel(op, machine), conv_(op.conv) {}
  std::string_view name() const override { return "transposed convolution"; }

 private:
  PanelLayout layout_of(const Shape& weights) const {
    return {machine().vector, weights[0] / conv_.group, element_count(kernel_sizes(weights)) * weights[1]};
  }

  int64_t packed_size(const Shape& weights) const override {
    return checked_multiply(conv_.group, layout_of(weights).size());
  }

  void pack(const float* source, const Shape& weights, float* target) const override {
    const PanelLayout layout = layout_of(weights);
    const VectorKernels& vector = machine().vector;
    const int64_t taps = element_count(kernel_sizes(weights));
    const int64_t filters = weights[1];
    const int64_t inputs = weights[0] / conv_.group;
    std::vector<float> row(taps * filters);
    for (int64_t input = 0; input < weights[0] && !row.empty(); ++input) {
      const int64_t group = input / inputs;
      vector.transpose(source + input * std::ssize(row), taps, filters, taps, row.data(), filters);
      if (!epilogue().scale.empty()) {
        vector.map_block(
            {ElementOp::Mul},
            {{row.data(), filters}, {&epilogue().scale[group * filters]}, row.data(), filters, taps, filters});
      }
      for (int64_t panel = 0; panel < layout.panels(); ++panel)
        layout.pack_rows({row.data(), 0, 1}, panel, input % inputs, 1, target + group * layout.size());
    }
  }

  /// Adds `count` pixels of one tap, which are `stride` apart in the target.
  void add_tap(const float* source, int64_t taps, int64_t channels, float* target, int64_t stride,
               int64_t count) const {
    const int64_t filters = channels / conv_.group;
    for (int64_t group = 0; group < conv_.group; ++group, source += taps * filters, target += filters) {
      machine().vector.map_block({ElementOp::Add},
                                 {{target, stride}, {source, taps * channels}, target, stride, count, filters});
    }
  }

  /// `parts` is [input pixel][group][tap][filter].
  void gather_row(const Volume& volume, int64_t channels, const float* parts, int64_t row, float* y) const {
    const auto& [depth, down, across] = volume;
    const int64_t taps = depth.kernel * down.kernel * across.kernel;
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
        const float* source = parts + (source_row * across.input + first) * taps * channels +
                              (tap * across.kernel + k) * (channels / conv_.group);
        add_tap(source, taps, channels, y + (first * across.stride + shift) * channels, across.stride * channels,
                end - first);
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
    GemmPlan plan(machine(), {groups, pixels, taps * filters, {{0, inputs}}, x.back(), taps * channels});
    auto run = [=, this, plan = std::move(plan)](const Buffers& buffers, const Finish& finish) {
      const auto operands_of = [&](int64_t group) {
        return GemmOperands{buffers.x + group * inputs, buffers.weights + group * matrix_size, nullptr,
                            group * taps * filters};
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
              gather_row(volume, channels, buffers.scratch, row, target);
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
