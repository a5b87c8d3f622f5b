#include "providers/compiled/forms.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "onnx/opset_conversion.h"

namespace turnout::compiled {
namespace {

struct UsualSetting {
  std::string_view op_type;
  std::string_view attribute;
  /// As setting_of() gives it; empty if it must be left out.
  std::string_view value;
};

constexpr UsualSetting kUsualSettings[] = {
    {"AveragePool", "dilations", "1"},
    {"BatchNormalization", "training_mode", "0"},
    {"GRU", "layout", "0"},
    {"LSTM", "input_forget", "0"},
    {"LSTM", "layout", "0"},
    {"RNN", "layout", "0"},
    {"Resize", "antialias", "0"},
    {"Resize", "axes", ""},
    {"Resize", "exclude_outside", "0"},
    {"Resize", "keep_aspect_ratio_policy", "stretch"},
    {"ScatterElements", "reduction", "none"},
    {"ScatterND", "reduction", "none"},
};

bool has_two_kinds_of_activation(const Node& node) {
  const auto entry = node.spelling->attributes.find("activations");
  if (entry == node.spelling->attributes.end() || setting_of(node, "direction") != "bidirectional") return false;
  const auto* names = std::get_if<std::vector<std::string>>(&entry->second);
  if (names == nullptr) return false;
  const auto middle = names->begin() + std::ssize(*names) / 2;
  return !std::equal(names->begin(), middle, middle, names->end());
}

/// Compilers place a sample in floats, so where it lies exactly between two pixels, or on one, they may pick either.
bool may_break_ties_otherwise(const Node& resize) {
  if (setting_of(resize, "mode", "nearest") != "nearest") return false;
  if (setting_of(resize, "coordinate_transformation_mode") == "align_corners") return true;
  const std::optional<Dims>& from = resize.input(0)->fact.shape;
  const std::optional<Dims>& to = resize.output()->fact.shape;
  // A whole factor is exact.
  const auto is_whole = [](float scale) { return scale >= 1 && scale == std::rint(scale); };
  for (const Edge* input : std::span(resize.inputs()).subspan(1)) {
    const Tensor* scales = input != nullptr && input->fact.is_float_tensor() ? input->fact.data() : nullptr;
    if (scales != nullptr && from && scales->size() == std::ssize(*from))
      return !std::all_of(scales->data<float>(), scales->data<float>() + scales->size(), is_whole);
  }
  return !from || !to || !std::ranges::equal(*from, *to, [](const Dim& size, const Dim& result) {
    return size == result || (size != 0 && floor_div(result, size) * size == result);
  });
}

}  // namespace

std::string objection_to_rare_form(const Node& node) {
  const std::string& type = node.op_type;
  const auto with = [&type](std::string_view what) { return fmt::format("it does not take {} with {}", type, what); };
  for (const UsualSetting& usual : kUsualSettings) {
    if (usual.op_type == type && setting_of(node, usual.attribute, usual.value) != usual.value)
      return with(fmt::format("this '{}'", usual.attribute));
  }
  if (type == "MaxPool" || type == "LayerNormalization" || type == "BatchNormalization")
    return node.outputs().size() > 1 ? with("more than one output") : "";
  if (type == "LSTM" || type == "GRU" || type == "RNN") {
    if (has_two_kinds_of_activation(node)) return with("other activations for each direction");
    if (!setting_of(node, "activation_alpha").empty() || !setting_of(node, "activation_beta").empty())
      return with("parameters for its activations");
    return node.input(4) != nullptr ? with("sequence lengths") : node.input(7) != nullptr ? with("peepholes") : "";
  }
  if (type == "AveragePool" && setting_of(node, "ceil_mode", "0") != "0" &&
      setting_of(node, "count_include_pad", "0") != "0" && setting_of(node, "pads", "0") != "0")
    return with("ceil_mode and pads that count");
  if (type == "LRN" && std::stoll(setting_of(node, "size", "1")) % 2 == 0) return with("an even size");
  if (type == "Pad")
    return setting_of(node, "mode") == "wrap" ? with("wrap") : node.input(3) != nullptr ? with("axes") : "";
  if ((type == "Resize" || type == "Upsample") && may_break_ties_otherwise(node))
    return with("nearest pixels, unless it enlarges by whole factors");
  if (type == "GridSample" && setting_of(node, "mode") == "nearest") return with("nearest pixels");
  if (type == "GridSample" && !node.input(0)->fact.has_rank(4)) return with("other than two axes");
  const std::string coordinates = setting_of(node, "coordinate_transformation_mode");
  return coordinates == "tf_crop_and_resize" || coordinates == "half_pixel_symmetric" ? with(coordinates) : "";
}

}  // namespace turnout::compiled
