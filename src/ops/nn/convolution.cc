#include "ops/nn/convolution.h"

#include <algorithm>
#include <utility>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/copy.h"
#include "ops/registry.h"

namespace turnout {
namespace {

template <typename T>
std::span<const T> spatial(const std::vector<T>& shape) {
  return std::span(shape).subspan(2);
}

int64_t read_group(const NodeReader& node) {
  const int64_t group = node.integer("group", 1);
  require(group > 0, ErrorCode::InvalidGraph, "the number of groups must be positive, but is {}", group);
  return group;
}

void check_ranks_and_groups(const Dims& x, const Dims& weights, int64_t group) {
  if (x.size() < 3 || x.size() != weights.size()) {
    fail(ErrorCode::InvalidArgument, "the input {} and the weights {} must have the same rank, of at least 3",
         to_string(x), to_string(weights));
  }
  require(!weights[0].is_constant() || weights[0].value() % group == 0, ErrorCode::InvalidArgument,
          "{} channels cannot be divided into {} groups", weights[0].value(), group);
}

template <typename Convolution>
void infer_convolution(const Convolution& op, Inference& node) {
  require_type(node, 0, Types::Floating);
  require_same_types(node, 0);
  const size_t rank = node.shape(node.input(1).shape ? 1 : 0).size();
  Dims shape = op.result_shape(node.shape_of_rank(0, rank), node.shape_of_rank(1, rank));
  require_shape(node, 2, {shape[1]});
  node.set_shape(0, std::move(shape));
}

/// The transposed convolution joins the same pairs as a plain one from its output to its input.
void convolve(const Operands& operands, int64_t group, std::vector<WindowAxis> axes, bool is_transposed) {
  if (is_transposed) {
    for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  }
  std::vector<WindowRun> runs = window_runs(axes);
  if (is_transposed) {
    for (WindowRun& run : runs) std::swap(run.input, run.output);
  }
  const int64_t x_step = is_transposed ? 1 : axes.back().stride;
  const int64_t y_step = is_transposed ? axes.back().stride : 1;

  const Tensor x = converted<double>(operands.input(0));
  const Tensor weights = converted<double>(operands.input(1));
  Tensor y = workspace<double>(operands.output());
  const AxisSplit from(x.shape(), 1);
  const AxisSplit to(y.shape(), 1);
  const Tensor* given_bias = operands.optional_input(2);
  const Tensor bias = given_bias != nullptr ? converted<double>(*given_bias) : zeros(DataType::Float64, {to.size});
  const int64_t taps = element_count(spatial(weights.shape()));
  const int64_t group_inputs = from.size / group;
  const int64_t group_outputs = to.size / group;

  for (int64_t plane = 0; plane < to.outer * to.size; ++plane) {
    const int64_t m = plane % to.size;
    double* sums = y.data<double>() + plane * to.inner;
    std::fill_n(sums, to.inner, bias.data<double>()[m]);
    for (int64_t c = 0; c < group_inputs; ++c) {
      const int64_t channel = m / group_outputs * group_inputs + c;
      const int64_t filter = is_transposed ? channel * group_outputs + m % group_outputs : m * group_inputs + c;
      const double* source = x.data<double>() + (plane / to.size * from.size + channel) * from.inner;
      for (const WindowRun& run : runs) {
        const double weight = weights.data<double>()[filter * taps + run.tap];
        for (int64_t i = 0; i < run.count; ++i)
          sums[run.output + i * y_step] += weight * source[run.input + i * x_step];
      }
    }
  }
  store(y, operands.output());
}

/// The size that the transposed convolution fills before any padding is cut off.
Dim unpadded_size(const ConvTranspose& op, size_t a, const WindowAxis& axis, const Dim& input, const Dim& kernel) {
  return (input - 1) * axis.stride + (kernel - 1) * axis.dilation + 1 +
         (op.output_padding.empty() ? 0 : op.output_padding[a]);
}

Dims transposed_sizes(const ConvTranspose& op, std::span<const Dim> input, std::span<const Dim> kernel) {
  const size_t rank = input.size();
  op.window.check(kernel);
  require(op.output_padding.empty() || op.output_padding.size() == rank, ErrorCode::InvalidArgument,
          "output_padding must have one entry for each of the {} spatial axes", rank);
  if (!op.output_shape.empty()) {
    require(op.output_shape.size() == rank || op.output_shape.size() == rank + 2, ErrorCode::InvalidArgument,
            "output_shape must have one entry for each of the {} spatial axes", rank);
    return to_dims(std::span(op.output_shape).last(rank));
  }
  Dims sizes;
  for (size_t a = 0; a < rank; ++a) {
    const WindowAxis axis = op.window.written_axis(a, rank);
    sizes.push_back(op.window.pads_automatically()
                        ? input[a] * axis.stride
                        : unpadded_size(op, a, axis, input[a], kernel[a]) - (axis.pad_begin + axis.pad_end));
  }
  return sizes;
}

constexpr OperatorRow kConvolutionOperators[] = {
    {"Conv", 1, {2, 3}, 1, make<Conv>},
    {"ConvTranspose", 1, {2, 3}, 1, make<ConvTranspose>},
};

}  // namespace

OperatorTable convolution_operators() { return kConvolutionOperators; }

Conv::Conv(NodeReader& node) : window(node), group(read_group(node)) {}

Dims Conv::result_shape(const Dims& x, const Dims& weights) const {
  check_ranks_and_groups(x, weights, group);
  require_equal(x[1], weights[1] * group, "the channels of the input and those that the weights take");
  Dims shape = window.output_sizes(spatial(x), spatial(weights));
  shape.insert(shape.begin(), {x[0], weights[0]});
  return shape;
}

void Conv::infer(Inference& node) const { infer_convolution(*this, node); }

void Conv::evaluate(const Operands& operands) const {
  convolve(operands, group, window.resolve(spatial(operands.input(0).shape()), spatial(operands.input(1).shape())),
           false);
}

ConvTranspose::ConvTranspose(NodeReader& node)
    : window(node),
      group(read_group(node)),
      output_padding(read_window_list(node, "output_padding", 0)),
      output_shape(read_window_list(node, "output_shape", 0)) {}

Dims ConvTranspose::result_shape(const Dims& x, const Dims& weights) const {
  check_ranks_and_groups(x, weights, group);
  require_equal(x[1], weights[0], "the channels of the input and those that the weights take");
  Dims shape = transposed_sizes(*this, spatial(x), spatial(weights));
  shape.insert(shape.begin(), {x[0], weights[1] * group});
  return shape;
}

std::vector<WindowAxis> ConvTranspose::resolve(std::span<const int64_t> input,
                                               std::span<const int64_t> kernel_sizes) const {
  const Dims outputs = transposed_sizes(*this, to_dims(input), to_dims(kernel_sizes));
  std::vector<WindowAxis> axes;
  for (size_t a = 0; a < input.size(); ++a) {
    WindowAxis& axis = axes.emplace_back(window.written_axis(a, input.size()));
    axis.input = input[a];
    axis.output = outputs[a].value();
    axis.kernel = kernel_sizes[a];
    if (output_shape.empty() && !window.pads_automatically()) continue;
    const int64_t total = unpadded_size(*this, a, axis, axis.input, axis.kernel).value() - axis.output;
    // An output that is larger than what the windows fill grows at its end.
    const int64_t cut = std::max<int64_t>(total, 0);
    axis.pad_begin = window.auto_pad == AutoPad::SameUpper ? cut / 2 : cut - cut / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  return axes;
}

void ConvTranspose::infer(Inference& node) const { infer_convolution(*this, node); }

void ConvTranspose::evaluate(const Operands& operands) const {
  convolve(operands, group, resolve(spatial(operands.input(0).shape()), spatial(operands.input(1).shape())), true);
}

}  // namespace turnout
