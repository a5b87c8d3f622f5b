#include <algorithm>

#include "ops/common/checks.h"
#include "ops/image/formats.h"
#include "ops/registry.h"

namespace turnout {
namespace {

image::Picture decode_image(const Tensor& encoded) {
  using namespace std::string_view_literals;
  constexpr std::pair<std::string_view, image::Picture (*)(image::Bytes)> kFormats[] = {
      {"BM", image::decode_bmp},       {"\xFF\xD8", image::decode_jpeg}, {"\x89PNG", image::decode_png},
      {"P", image::decode_pnm},        {"II*\0"sv, image::decode_tiff},  {"MM\0*"sv, image::decode_tiff},
      {"II+\0"sv, image::decode_tiff}, {"MM\0+"sv, image::decode_tiff},  {"RIFF", image::decode_webp}};
  const std::string_view start(encoded.data<char>(), encoded.size());
  for (const auto& [signature, decode] : kFormats) {
    if (start.starts_with(signature)) return decode(encoded.values<uint8_t>());
  }
  require(!start.starts_with("\0\0\0\x0CjP"sv) && !start.starts_with("\xFF\x4F\xFF\x51"), ErrorCode::NotImplemented,
          "JPEG 2000 is not supported");
  throw image::Damaged();
}

/// Gives [height, width, channels]. As ONNX asks, that is empty for a file that is damaged, or no image.
struct ImageDecoder final : Operator {
  enum class Layout { Rgb, Bgr, Grey };

  explicit ImageDecoder(NodeReader& node)
      : layout(node.choice<Layout>("pixel_format", {"RGB", "BGR", "Grayscale"})),
        channels(layout == Layout::Grey ? 1 : 3) {}

  Traits traits() const override { return {.is_dynamic = true}; }

  void infer(Inference& node) const override {
    require(node.input(0).is_tensor() && node.type(0) == DataType::UInt8, ErrorCode::InvalidGraph,
            "input 0 must be a tensor of uint8");
    node.set_shape(0, {Dim::fresh(), Dim::fresh(), channels});
  }

  Tensor laid_out(const image::Picture& picture) const {
    Tensor result(DataType::UInt8, {picture.height, picture.width, channels});
    const uint8_t* from = picture.colours.data();
    for (uint8_t* to = result.data<uint8_t>(); to != result.data<uint8_t>() + result.size();
         from += 3, to += channels) {
      if (layout == Layout::Rgb) std::copy_n(from, 3, to);
      if (layout == Layout::Bgr) std::reverse_copy(from, from + 3, to);
      // The luma of ITU-R BT.601, with weights of 16 bits.
      if (layout == Layout::Grey) *to = (from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16;
    }
    return result;
  }

  void evaluate_dynamic(const DynamicOperands& operands) const override {
    try {
      operands.outputs[0] = laid_out(decode_image(operands.inputs[0]->tensor()));
    } catch (const image::Damaged&) {
      operands.outputs[0] = Tensor(DataType::UInt8, {0, 0, channels});
    }
  }

  Layout layout;
  int64_t channels;
};

constexpr OperatorRow kImageDecoderOperators[] = {
    {"ImageDecoder", 20, 1, 1, make<ImageDecoder>},
};

}  // namespace

OperatorTable image_decoder_operators() { return kImageDecoderOperators; }

}  // namespace turnout
