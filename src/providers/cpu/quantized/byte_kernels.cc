#include "providers/cpu/quantized/byte_kernels.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "providers/cpu/channels_last.h"

namespace turnout::cpu {

Launch bind_kernel(const DynamicQuantizeLinear& op, const Machine& machine, const Operands& operands) {
  // Short enough to be read the second time from L1.
  static constexpr int64_t kPiece = 4096;
  const int64_t size = operands.input(0).size();
  if (size == 0 || operands.optional_output(0) == nullptr) return Launch::reference(op, operands);
  const int64_t pieces = divide_up(size, kPiece);
  const auto run = [=, &machine](Tensor& scratch) {
    const VectorKernels& vector = machine.vector;
    const float* x = operands.input(0).data<float>();
    float* lows = scratch.data<float>();
    float* highs = lows + pieces;
    machine.pool->run_ranges(pieces, kStreamingCost * kPiece, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t length = std::min(kPiece, size - piece * kPiece);
        vector.reduce_rows(Reduction::Min, x + piece * kPiece, 1, length, lows + piece);
        vector.reduce_rows(Reduction::Max, x + piece * kPiece, 1, length, highs + piece);
      }
    });
    float lowest = 0;
    float highest = 0;
    vector.reduce_rows(Reduction::Min, lows, 1, pieces, &lowest);
    vector.reduce_rows(Reduction::Max, highs, 1, pieces, &highest);
    const DynamicQuantizeLinear::Choice choice = DynamicQuantizeLinear::choose(lowest, highest);
    if (Tensor* scale = operands.optional_output(1)) *scale->data<float>() = choice.scale;
    if (Tensor* zero_point = operands.optional_output(2)) *zero_point->data<uint8_t>() = choice.zero_point;
    machine.pool->run_ranges(size, kStreamingCost, [&](int64_t begin, int64_t end) {
      vector.quantize(x + begin, end - begin, {choice.scale, choice.zero_point},
                      operands.output().data<uint8_t>() + begin);
    });
  };
  return {run, 2 * pieces};
}

Launch bind_byte_max_pool(const Pool& pool, const Machine& machine, const Operands& operands) {
  const Tensor& x = operands.input(0);
  const Volume volume = as_volume(pool.window.resolve(spatial_sizes(x.shape()), pool.window.kernel));
  const int64_t channels = x.shape().back();
  const auto pool_rows = [=, &machine, &x, down = volume[1], across = volume[2]](int64_t begin, int64_t end) {
    // The taps that are not in the padding, as input positions.
    const auto for_each_tap = [](const WindowAxis& axis, int64_t output, const auto& visit) {
      int64_t at = output * axis.stride - axis.pad_begin;
      const int64_t stop = std::min(axis.input, at + axis.kernel * axis.dilation);
      if (at < 0) at += round_up(-at, axis.dilation);
      for (; at < stop; at += axis.dilation) visit(at);
    };
    std::vector<const uint8_t*> pixels;
    uint8_t* y = operands.output().data<uint8_t>() + begin * across.output * channels;
    for (int64_t row = begin; row < end; ++row) {
      const uint8_t* image = x.data<uint8_t>() + row / down.output * down.input * across.input * channels;
      for (int64_t column = 0, line = row % down.output; column < across.output; ++column, y += channels) {
        pixels.clear();
        for_each_tap(down, line, [&](int64_t top) {
          for_each_tap(across, column,
                       [&](int64_t left) { pixels.push_back(image + (top * across.input + left) * channels); });
        });
        machine.vector.max_of_bytes(pixels, channels, x.type() == DataType::Int8, y);
      }
    }
  };
  return {[=, &machine, &x](Tensor& /*scratch*/) {
    const double row_cost = kStreamingCost * static_cast<double>(volume[2].output * channels);
    machine.pool->run_ranges(x.shape().front() * volume[1].output, row_cost, pool_rows);
  }};
}

}  // namespace turnout::cpu
