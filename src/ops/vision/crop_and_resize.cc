#include <cmath>

#include "ops/common/checks.h"
#include "ops/common/convert.h"
#include "ops/common/tracking.h"
#include "ops/registry.h"
#include "ops/vision/taps.h"

namespace turnout {
namespace {

/// TensorFlow's, with the channels first. The boxes are top, left, bottom and right, as fractions of the image.
struct CropAndResize final : Operator {
  enum Input : size_t { Images, Boxes, Owners, Size };

  explicit CropAndResize(NodeReader& node)
      : outside(node.real("extrapolation_value", 0)), is_nearest(node.choice<bool>("mode", {"bilinear", "nearest"})) {}

  Traits traits() const override { return {.shape_inputs = 1 << Size}; }

  void infer(Inference& node) const override {
    for (const size_t i : {Images, Boxes}) require_type(node, i, Types::Floating);
    for (const size_t i : {Owners, Size}) require_type(node, i, Types::Index);
    const Dims images = node.shape_of_rank(Images, 4);
    const Dim count = node.shape_of_rank(Boxes, 2)[0];
    require_shape(node, Boxes, {count, 4});
    require_shape(node, Owners, {count});
    require_shape(node, Size, {2});
    const Dims size = listed_sizes(node, Size);
    node.set_shape(0, {count, images[1], size[0], size[1]});
  }

  /// No taps stand for a place outside the image.
  std::vector<AxisTaps> taps_between(float start, float end, int64_t input, int64_t output) const {
    // In float and in this order, as TensorFlow decides what lies outside.
    const auto last = static_cast<float>(input - 1);
    const float step = output > 1 ? (end - start) * last / static_cast<float>(output - 1) : 0;
    const float first = output > 1 ? start * last : (start + end) / 2 * last;
    std::vector<AxisTaps> taps(output);
    for (int64_t i = 0; i < output; ++i) {
      const float position = output > 1 && i == output - 1 ? end * last : first + static_cast<float>(i) * step;
      if (!(position >= 0 && position <= last)) continue;
      taps[i] = linear_taps(is_nearest ? std::round(position) : position, input);
    }
    return taps;
  }

  void evaluate(const Operands& operands) const override {
    const Tensor images = converted<float>(operands.input(Images));
    const Tensor boxes = converted<float>(operands.input(Boxes));
    const std::vector<int64_t> owners = to_integers(operands.input(Owners));
    Tensor crops = workspace<float>(operands.output());
    const Shape& shape = images.shape();
    float* y = crops.data<float>();
    Samples samples;
    for (size_t i = 0; i < owners.size(); ++i) {
      require(owners[i] >= 0 && owners[i] < shape[0], ErrorCode::InvalidArgument,
              "the batch index {} is out of range for {} images", owners[i], shape[0]);
      const float* box = boxes.data<float>() + 4 * i;
      const std::vector<AxisTaps> columns = taps_between(box[1], box[3], shape[3], crops.shape()[3]);
      samples.clear();
      for (const AxisTaps& row : taps_between(box[0], box[2], shape[2], crops.shape()[2])) {
        for (const AxisTaps& column : columns) samples.add(std::array{row, column}, std::span(shape).last(2));
      }
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        const float* plane = images.data<float>() + (owners[i] * shape[1] + channel) * shape[2] * shape[3];
        for (int64_t at = 0; at < crops.shape()[2] * crops.shape()[3]; ++at)
          *y++ = samples.taps(at).empty() ? outside : samples.read(at, plane);
      }
    }
    store(crops, operands.output());
  }

  float outside;
  bool is_nearest;
};

constexpr OperatorRow kCropAndResizeOperators[] = {
    in_domain(kMicrosoftDomain, {"CropAndResize", 1, 4, 1, make<CropAndResize>}),
};

}  // namespace

OperatorTable crop_and_resize_operators() { return kCropAndResizeOperators; }

}  // namespace turnout
