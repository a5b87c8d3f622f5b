#include "onnx/standard_operators.h"

#include <algorithm>
#include <string>

namespace turnout {
namespace {

struct Additions {
  int64_t opset;
  /// Each has a space on both sides.
  std::string_view names;
};

constexpr Additions kAdditions[] = {
    {1,
     " Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat Constant Conv ConvTranspose "
     "DepthToSpace Div Dropout Elu Equal Exp Flatten Floor GRU Gather Gemm GlobalAveragePool GlobalLpPool "
     "GlobalMaxPool Greater HardSigmoid Hardmax Identity If InstanceNormalization LRN LSTM LeakyRelu Less Log "
     "LogSoftmax Loop LpNormalization LpPool MatMul Max MaxPool MaxRoiPool Mean Min Mul Neg Not Or PRelu Pad Pow "
     "RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Selu Shape "
     "Sigmoid Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile TopK "
     "Transpose Unsqueeze Upsample Xor "},
    {7, " Acos Asin Atan Cos Multinomial Sin Tan "},
    {8, " Expand Scan "},
    {9,
     " Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool MeanVarianceNormalization "
     "NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where "},
    {10,
     " ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv QLinearMatMul "
     "QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer ThresholdedRelu "},
    {11,
     " BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND Range Round "
     "ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
     "SequenceLength SplitToSequence Unique "},
    {12, " Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss "},
    {14, " HardSwish Trilu "},
    {15, " Bernoulli CastLike Optional OptionalGetElement OptionalHasElement "},
    {16, " GridSample "},
    {17, " BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT SequenceMap "},
    {18, " BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization Mish "},
    {19, " DeformConv "},
    {20, " AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit "},
    {23, " Attention RMSNormalization RotaryEmbedding "},
    {24, " Swish TensorScatter "},
    {26, " BitCast CumProd "},
    {27, " CausalConvWithState LinearAttention "},
    {28, " SwiGLU "},
    {29, " DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack "},
};

}  // namespace

bool is_standard_operator(std::string_view name, int64_t opset) {
  const bool is_withdrawn = (name == "Upsample" && opset >= 10) || (name == "Scatter" && opset >= 11);
  if (is_withdrawn || name.find(' ') != std::string_view::npos) return false;
  const std::string word = ' ' + std::string(name) + ' ';
  return std::ranges::any_of(kAdditions, [&](const Additions& added) {
    return added.opset <= opset && added.names.find(word) != std::string_view::npos;
  });
}

}  // namespace turnout
