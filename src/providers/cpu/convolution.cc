#include <algorithm>

#include "base/arithmetic.h"
#include "providers/cpu/channels_last.h"
#include "providers/cpu/gemm_plan.h"

namespace turnout::cpu {
namespace {

/// The input as the windows see it: with its padding, if they reach into any.
class PaddedInput {
 public:
  PaddedInput(const Volume& volume, int64_t images, int64_t channels)
      : original_(volume), volume_(volume), images_(images), channels_(channels) {
    for (const WindowAxis& axis : volume) is_copy_ |= axis.pad_begin != 0 || reach(axis) > axis.input;
    int64_t stride = channels;
    for (size_t axis = 3; axis-- > 0;) {
      WindowAxis& seen = volume_[axis];
      // Where the windows skip most of the padding, the copy has only their taps, one window after the other.
      is_gathered_[axis] = is_copy_ && reach(seen) > 2 * checked_multiply(seen.output, seen.kernel);
      if (is_gathered_[axis]) {
        seen.stride = seen.kernel;
        seen.dilation = 1;
      }
      sizes_[axis] = is_copy_ ? reach(seen) : seen.input;
      strides_[axis] = stride;
      stride = checked_multiply(stride, sizes_[axis]);
    }
    image_stride_ = stride;
  }

  int64_t copy_size() const { return is_copy_ ? checked_multiply(images_, image_stride_) : 0; }

  /// Returns where the padded input is.
  const float* prepare(ThreadPool& pool, const float* x, float* copy) const {
    if (!is_copy_) return x;
    pool.run_ranges(images_ * sizes_[0] * sizes_[1], kStreamingCost * static_cast<double>(strides_[1]),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t row = begin; row < end; ++row) copy_row(x, row, copy + row * strides_[1]);
                    });
    return copy;
  }

  /// The parts of one window, of `length` channels in each pixel, joined where they touch.
  std::vector<Segment> segments(int64_t length) const {
    std::vector<Segment> parts;
    for (int64_t z = 0; z < volume_[0].kernel; ++z) {
      for (int64_t y = 0; y < volume_[1].kernel; ++y) {
        for (int64_t x = 0; x < volume_[2].kernel; ++x) {
          const int64_t offset = z * volume_[0].dilation * strides_[0] + y * volume_[1].dilation * strides_[1] +
                                 x * volume_[2].dilation * strides_[2];
          if (parts.empty() || parts.back().offset + parts.back().length != offset) parts.push_back({offset, 0});
          parts.back().length += length;
        }
      }
    }
    return parts;
  }

  /// True if each output pixel's window starts at the input pixel of the same number.
  bool is_plain_matrix() const {
    return !is_copy_ && std::ranges::all_of(volume_, [](const WindowAxis& axis) {
      return axis.stride == 1 && axis.output == axis.input;
    });
  }

  void find_windows(int64_t first, int64_t count, int64_t* offsets) const {
    const int64_t width = volume_[2].output;
    const int64_t step = volume_[2].stride * strides_[2];
    for (int64_t row = first / width, x = first % width; count > 0; ++row, x = 0) {
      const int64_t plane = row / volume_[1].output;
      const int64_t start = plane / volume_[0].output * image_stride_ +
                            plane % volume_[0].output * volume_[0].stride * strides_[0] +
                            row % volume_[1].output * volume_[1].stride * strides_[1];
      for (; x < width && count > 0; ++x, --count) *offsets++ = start + x * step;
    }
  }

 private:
  static int64_t reach(const WindowAxis& axis) {
    return (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
  }

  /// The input position behind a position of the copy, or -1 in the padding.
  int64_t source_of(size_t index, int64_t position) const {
    const WindowAxis& axis = original_[index];
    if (is_gathered_[index]) position = position / axis.kernel * axis.stride + position % axis.kernel * axis.dilation;
    return position >= axis.pad_begin && position - axis.pad_begin < axis.input ? position - axis.pad_begin : -1;
  }

  void copy_row(const float* x, int64_t row, float* target) const {
    const auto& [depth, down, across] = original_;
    const int64_t y = source_of(1, row % sizes_[1]);
    const int64_t z = source_of(0, row / sizes_[1] % sizes_[0]);
    if (y < 0 || z < 0 || is_gathered_[2]) std::fill_n(target, strides_[1], 0.0F);
    if (y < 0 || z < 0) return;
    x += ((row / sizes_[1] / sizes_[0] * depth.input + z) * down.input + y) * across.input * channels_;
    if (is_gathered_[2]) {
      for (int64_t position = 0; position < sizes_[2]; ++position) {
        const int64_t source = source_of(2, position);
        if (source >= 0) std::copy_n(x + source * channels_, channels_, target + position * channels_);
      }
      return;
    }
    const int64_t before = std::min(across.pad_begin, sizes_[2]) * channels_;
    const int64_t kept = std::min(across.input * channels_, strides_[1] - before);
    std::fill_n(target, before, 0.0F);
    std::copy_n(x, kept, target + before);
    std::fill(target + before + kept, target + strides_[1], 0.0F);
  }

  Volume original_;
  /// The windows as they move over the copy.
  Volume volume_;
  int64_t images_;
  int64_t channels_;
  bool is_copy_ = false;
  std::array<bool, 3> is_gathered_ = {};
  std::array<int64_t, 3> sizes_ = {};
  std::array<int64_t, 3> strides_ = {};
  int64_t image_stride_ = 0;
};

/// A matrix product for each group, whose rows are the windows, read in place.
class ConvKernel final : public WeightedKernel {
 public:
  ConvKernel(const ChannelsLastConv& op, const Machine& machine) : WeightedKernel(op, machine), conv_(op.conv) {}
  std::string_view name() const override { return "convolution"; }

 private:
  PanelLayout layout_of(const Shape& weights) const {
    return {machine().vector, weights[1] * element_count(kernel_sizes(weights)), weights[0] / conv_.group};
  }

  int64_t packed_size(const Shape& weights) const override {
    return checked_multiply(conv_.group, layout_of(weights).size());
  }

  void pack(const float* source, const Shape& weights, float* target) const override {
    const PanelLayout layout = layout_of(weights);
    const int64_t filters = weights[0] / conv_.group;
    const int64_t inputs = weights[1];
    const int64_t taps = element_count(kernel_sizes(weights));
    for (int64_t group = 0; group < conv_.group; ++group, source += filters * inputs * taps, target += layout.size()) {
      for (int64_t panel = 0; panel < layout.panels(); ++panel) {
        for (int64_t tap = 0; tap < taps; ++tap)
          layout.pack_rows({source + tap, taps, inputs * taps}, panel, tap * inputs, inputs, target);
        if (!epilogue().scale.empty()) layout.scale(panel, epilogue().scale.data() + group * filters, target);
      }
    }
  }

  Product bind_product(const Shape& x, const Shape& weights, const Shape& y) const override {
    const PaddedInput input(as_volume(conv_.window.resolve(spatial_sizes(x), kernel_sizes(weights))), x.front(),
                            x.back());
    const int64_t filters = weights[0] / conv_.group;
    const int64_t inputs = weights[1];
    const int64_t group_size = layout_of(weights).size();
    GemmPlan plan(machine(),
                  {conv_.group, element_count(y) / y.back(), filters, input.segments(inputs), x.back(), y.back()});
    auto run = [=, this, plan = std::move(plan)](const Buffers& buffers, const Finish& finish) {
      const float* padded = input.prepare(*machine().pool, buffers.x, buffers.scratch);
      const auto operands_of = [&](int64_t group) {
        return GemmOperands{padded + group * inputs, buffers.weights + group * group_size,
                            buffers.bias != nullptr ? buffers.bias + group * filters : nullptr, group * filters};
      };
      const auto find_windows = [&](int64_t first, int64_t count, int64_t* offsets) {
        input.find_windows(first, count, offsets);
      };
      const GemmPlan::RowFinder finder = find_windows;
      plan.run(operands_of, buffers.y, finish, input.is_plain_matrix() ? nullptr : &finder);
    };
    return {std::move(run), input.copy_size()};
  }

  const Conv& conv_;
};

}  // namespace

std::unique_ptr<Kernel> ChannelsLastConv::make_kernel(const Node& node, const Machine& machine,
                                                      WeightStore& weights) const {
  const Dims& shape = node.input(1)->fact.shape.value();
  const bool is_depthwise = conv.group > 1 && shape[0] == conv.group && shape[1] == 1 && shape.size() <= 4;
  return is_depthwise ? make_depthwise_kernel(*this, node, machine, weights)
                      : make_weighted_kernel<ConvKernel>(*this, node, machine, weights);
}

}  // namespace turnout::cpu
