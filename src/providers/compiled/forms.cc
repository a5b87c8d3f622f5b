#include "providers/compiled/forms.h"

#include "base/error.h"
#include "onnx/respelling.h"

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
  if (type == "LSTM" || type == "GRU" || type == "RNN")
    return node.input(4) != nullptr ? with("sequence lengths") : node.input(7) != nullptr ? with("peepholes") : "";
  if (type == "Pad") return setting_of(node, "mode") == "wrap" ? with("wrap") : node.input(3) != nullptr ? with("axes") : "";
  if (type == "GridSample" && !node.input(0)->fact.has_rank(4)) return with("other than two axes");
  const std::string coordinates = setting_of(node, "coordinate_transformation_mode");
  return coordinates == "tf_crop_and_resize" || coordinates == "half_pixel_symmetric" ? with(coordinates) : "";
}

}  // namespace turnout::compiled
