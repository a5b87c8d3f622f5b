#include "base/arithmetic.h"
#include "providers/gpu/binders.h"
#include "providers/gpu/sources.h"

namespace turnout::gpu {
namespace {

/// Window of kernels/windows.cl.
struct DeviceWindow {
  struct Axis {
    Divisor output = Divisor(1);
    Divisor kernel_size = Divisor(1);
    Divisor stride = Divisor(1);
    int32_t input = 1;
    int32_t dilation = 1;
    int32_t pad_begin = 0;
    int32_t pad_end = 0;
  };

  explicit DeviceWindow(const std::vector<WindowAxis>& resolved) {
    Axis* next = std::end(axes) - resolved.size();
    for (const WindowAxis& axis : resolved) {
      // No coordinate that a kernel works out is further from 0 than this.
      narrow(checked_add(checked_multiply(axis.output, narrow(axis.stride)),
                         int64_t{narrow(axis.kernel)} * narrow(axis.dilation) + std::abs(axis.pad_begin)));
      *next++ = {Divisor(axis.output),  Divisor(axis.kernel),   Divisor(axis.stride), narrow(axis.input),
                 narrow(axis.dilation), narrow(axis.pad_begin), narrow(axis.pad_end)};
      input_size = narrow(input_size * axis.input);
      output_size = narrow(output_size * axis.output);
      taps = narrow(taps * axis.kernel);
    }
  }

  Axis axes[3];
  int32_t input_size = 1;
  int32_t output_size = 1;
  int32_t taps = 1;
};

std::span<const int64_t> spatial(const Tensor& tensor) { return std::span(tensor.shape()).subspan(2); }

}  // namespace

Launch bind_kernel(const Convolution& op, GpuDevice& device, const Operands& operands) {
  const Tensor& x = operands.input(0);
  const Tensor& weights = operands.input(1);
  const Tensor& y = operands.output();
  const auto* plain = dynamic_cast<const Conv*>(op.standard.get());
  const auto* transposed = dynamic_cast<const ConvTranspose*>(op.standard.get());
  const DeviceWindow window(plain != nullptr ? plain->window.resolve(spatial(x), spatial(weights))
                                             : transposed->resolve(spatial(x), spatial(weights)));
  const int64_t groups = plain != nullptr ? plain->group : transposed->group;
  const int64_t channels = x.shape()[1] / groups;
  const int64_t filters = y.shape()[1] / groups;

  if (plain != nullptr && channels == 1 && groups > 1) {
    Call call(device, source_of("depthwise", y.type()), groups_for(y.size()));
    call.tensor(x).tensor(weights).tensor(y).value(window).integer(y.size());
    return add_epilogue(call.value(Divisor(y.shape()[1])).value(Divisor(filters)), op, operands).launch();
  }
  const int64_t positions = y.shape()[0] * window.output_size;
  const int64_t filter_tiles = divide_up(filters, kTile);
  const int64_t position_tiles = divide_up(positions, kTile);
  Call call(device, source_of(plain != nullptr ? "convolution" : "transposed_convolution", y.type()),
            groups * filter_tiles * position_tiles);
  call.tensor(x).tensor(weights).tensor(y).value(window).value(Divisor(window.taps)).value(Divisor(window.output_size));
  call.integer(groups).integer(window.taps != 0 ? channels : 0).integer(filters).integer(positions);
  return add_epilogue(call.value(Divisor(filter_tiles)).value(Divisor(position_tiles)), op, operands).launch();
}

Launch bind_kernel(const Pool& op, GpuDevice& device, const Operands& operands) {
  const Tensor& x = operands.input(0);
  const Tensor& y = operands.output();
  Call call(device, source_of("pool", y.type()), groups_for(y.size()));
  call.tensor(x).tensor(y).value(DeviceWindow(op.window.resolve(spatial(x), op.window.kernel))).integer(y.size());
  return call.integer(op.kind == PoolKind::Average).integer(op.count_include_pad).launch();
}

}  // namespace turnout::gpu
