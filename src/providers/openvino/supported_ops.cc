#include "providers/openvino/supported_ops.h"

#include <algorithm>

#include "providers/compiled/forms.h"

namespace turnout::openvino {
namespace {

// Its Exp overflows too early, LogSoftmax rounds small results to 0, ReduceMax and ReduceMin lose infinities, as does
// ThresholdedRelu, and Trilu can get the shape wrong, so those are not listed.
std::string objection_to(const Node& node) {
  if (node.op_type == "Pad") {
    if (node.input(2) != nullptr && !node.input(2)->is_constant()) return "it pads only with a constant";
    const Tensor* pads = node.input(1)->fact.data();
    if (pads != nullptr && std::ranges::any_of(to_integers(*pads), [](int64_t size) { return size < 0; }))
      return "it does not take Pad with negative sizes";
  }
  if (node.op_type == "LayerNormalization" && node.input(1)->fact.has_rank(0))
    return "it does not take LayerNormalization with a scalar scale";
  return compiled::objection_to_rare_form(node);
}

}  // namespace

compiled::SupportedOps supported_ops() {
  return {
      .opset = 21,
      .on_floats =
          "Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Ceil Celu Clip Conv "
          "ConvTranspose Cos Cosh CumSum Div Einsum Elu Erf Floor GRU Gelu Gemm GlobalAveragePool GlobalMaxPool "
          "GridSample HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu "
          "Log "
          "MatMul Max MaxPool Mean Min Mish Mul Neg PRelu Pow RNN Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
          "ReduceMean ReduceProd ReduceSum ReduceSumSquare Relu Resize Round Selu Sigmoid Sign Sin "
          "Sinh Softmax Softplus Softsign Sqrt Sub Sum Tan Tanh TopK Upsample",
      .on_any_type =
          "And Cast CastLike Concat DepthToSpace Equal Expand Flatten Gather GatherElements GatherND Greater "
          "GreaterOrEqual Identity Less LessOrEqual Not Or Pad Reshape ScatterElements ScatterND Slice SpaceToDepth "
          "Split Squeeze Tile Transpose Unsqueeze Where Xor",
      .approximated = "Celu Elu Erf Gelu Mish Selu Softplus",
      .dropping_nan = "ArgMax ArgMin Celu Clip GlobalMaxPool HardSigmoid Max MaxPool Min Relu Softmax TopK",
      // It holds int64 in 32 bits, and computes on integers as floats.
      .largest_integer = int64_t{1} << 24,
      .objection = objection_to};
}

}  // namespace turnout::openvino
