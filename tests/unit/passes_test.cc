#include <gtest/gtest.h>

#include <cmath>

#include "engine/stages.h"
#include "passes/simplify.h"
#include "providers/cpu/cpu_provider.h"
#include "providers/cpu/lowering.h"
#include "providers/engine_program.h"
#include "support/builder.h"
#include "support/comparison.h"

namespace turnout::testing {
namespace {

using Names = std::vector<std::string>;
constexpr DataType kFloat = DataType::Float32;

Names simplified(Builder& b) {
  simplify(b.graph, OnInvalidNode::Throw);
  return op_types(b.graph);
}

Names lowered(Builder& b) {
  simplify(b.graph, OnInvalidNode::Throw);
  cpu::lower(b.graph, true);
  return op_types(b.graph);
}

Edge* sizes(Builder& b, Edge* x, int64_t begin, int64_t end) {
  return b.op("Slice", {b.op("Shape", {x}), b.ints({begin}), b.ints({end})});
}

Edge* concat(Builder& b, std::vector<Edge*> parts) { return b.op("Concat", std::move(parts), {{"axis", 0}}); }

TEST(Simplify, DissolvesShapeChains) {
  Builder b;
  Edge* x = b.declare(kFloat, {Dim::fresh(), Dim::fresh(), 24});
  b.output(b.op("Reshape", {x, concat(b, {sizes(b, x, 0, 1), sizes(b, x, 1, 2), b.ints({-1, 8})})}));
  EXPECT_EQ(simplified(b), Names{"Reshape"});
  EXPECT_TRUE(b.graph.outputs()[0]->fact.shape.value()[2] == 3);
}

TEST(Simplify, FoldsConstantsAndDropsWhatDoesNothing) {
  Builder b;
  Edge* x = b.op("Cast", {b.op("Identity", {b.declare(kFloat, {Dim::fresh(), 3})})}, {{"to", 1}});
  x = b.op("Transpose", {b.op("Transpose", {x})});
  b.op("Exp", {x});
  b.output(b.op("Add", {x, b.op("Mul", {b.scalar(2), b.scalar(3)})}));
  ASSERT_EQ(simplified(b), Names{"Add"});
  EXPECT_EQ(*b.graph.nodes()[0]->input(1)->fact.data()->data<float>(), 6);
}

TEST(Simplify, LeavesAHugeConstantToTheRun) {
  Builder b;
  b.output(b.op("ConstantOfShape", {b.ints({1 << 20, 1 << 20})}));
  EXPECT_EQ(simplified(b), Names{"ConstantOfShape"});
}

TEST(Fusion, ATransformerLayerBecomesEightKernels) {
  Builder b;
  Edge* x = b.declare(kFloat, {Dim::fresh(), Dim::fresh(), 32});
  const auto linear = [&b](Edge* input, int64_t from, int64_t to) {
    return b.op("Add", {b.op("MatMul", {input, b.weight({from, to})}), b.weight({to})});
  };
  const auto heads = [&] {
    return b.op("Transpose", {b.op("Reshape", {linear(x, 32, 32), b.ints({0, 0, 4, 8})})},
                {{"perm", Ints{0, 2, 1, 3}}});
  };
  Edge* query = heads();
  Edge* key = heads();
  Edge* value = heads();
  Edge* flat = b.op("Reshape", {key, concat(b, {b.ints({-1}), sizes(b, key, 2, 4)})});
  key = b.op("Reshape", {b.op("Transpose", {flat}, {{"perm", Ints{0, 2, 1}}}),
                         concat(b, {sizes(b, key, 0, 2), sizes(b, key, 3, 4), sizes(b, key, 2, 3)})});
  Edge* scores = b.op("Add", {b.op("Div", {b.op("MatMul", {query, key}), b.scalar(3)}),
                              b.declare(kFloat, {Dim::fresh(), 1, 1, Dim::fresh()})});
  Edge* context = b.op("Transpose", {b.op("MatMul", {b.op("Softmax", {scores}), value})}, {{"perm", Ints{0, 2, 1, 3}}});
  Edge* sum = b.op("Add", {linear(b.op("Reshape", {context, b.ints({0, 0, 32})}), 32, 32), x});
  Edge* centred = b.op("Sub", {sum, b.op("ReduceMean", {sum, b.ints({-1})})});
  Edge* variance = b.op("ReduceMean", {b.op("Pow", {centred, b.scalar(2)}), b.ints({-1})});
  Edge* normal =
      b.op("Mul", {b.op("Div", {centred, b.op("Sqrt", {b.op("Add", {variance, b.scalar(1e-5F)})})}), b.weight({32})});
  Edge* wide = linear(normal, 32, 64);
  Edge* gate = b.op("Add", {b.op("Erf", {b.op("Div", {wide, b.scalar(1.41421356F)})}), b.scalar(1)});
  b.output(b.op("Add", {linear(b.op("Mul", {b.op("Mul", {wide, gate}), b.scalar(0.5F)}), 64, 32), normal}));
  Names kernels = lowered(b);
  std::erase(kernels, "Reshape");
  EXPECT_EQ(kernels,
            (Names{"MatMul", "MatMul", "MatMul", "Attention", "MatMul", "LayerNormalization", "MatMul", "MatMul"}));
}

TEST(Fusion, AResidualBlockStaysChannelsLast) {
  Builder b;
  const auto conv = [&b](Edge* input) {
    Edge* y = b.op("Conv", {input, b.weight({8, 8, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
    return b.op("BatchNormalization", {y, b.weight({8}), b.weight({8}), b.weight({8}), b.op("Abs", {b.weight({8})})});
  };
  Edge* x = b.op("MaxPool", {conv(b.declare(kFloat, {Dim::fresh(), 8, Dim::fresh(), Dim::fresh()}))},
                 {{"kernel_shape", Ints{2, 2}}});
  b.output(b.op("Relu", {b.op("Add", {conv(b.op("Relu", {conv(x)})), x})}));
  EXPECT_EQ(lowered(b), (Names{"Transpose", "Conv", "MaxPool", "Conv", "Conv", "Transpose"}));
}

TEST(Stages, ShapeArithmeticRunsWhileBinding) {
  Builder b;
  Edge* x = b.declare(kFloat, {Dim::fresh(), Dim::fresh()});
  b.output(b.op("Relu", {b.op("Reshape", {x, concat(b, {sizes(b, x, 1, 2), sizes(b, x, 0, 1)})})}));
  infer_graph(b.graph, OnInvalidNode::Throw);
  const std::vector<Stage> stages = split_into_stages(b.graph, false);
  ASSERT_EQ(stages.size(), 1U);
  EXPECT_EQ(stages[0].runs_at_bind.size(), 5U);
}

TEST(Stages, ANetworkBehindASizeIsNotRunWhileBinding) {
  Builder b;
  Edge* durations = b.op("Gather", {b.weight({100, 64}), b.declare(DataType::Int64, {8})});
  b.output(b.op("ConstantOfShape",
                {b.op("Cast", {b.op("ReduceSum", {b.op("Reshape", {durations, b.ints({-1})})})}, {{"to", 7}})}));
  infer_graph(b.graph, OnInvalidNode::Throw);
  const std::vector<Stage> stages = split_into_stages(b.graph, false);
  ASSERT_EQ(stages.size(), 2U);
  EXPECT_TRUE(stages[0].runs_at_bind.empty());
}

TEST(Fusion, RoundingByAHugeAddendSurvives) {
  Builder b;
  Edge* product = b.op("MatMul", {b.declare(kFloat, {1, 1}), b.weight({1, 1})});
  b.output(b.op("Sub", {b.op("Add", {product, b.scalar(12582912)}), b.scalar(12582912)}));
  lowered(b);
  const auto program = compile_with_engine(std::move(b.graph), cpu::create_kernel_library(1));
  const float rounded =
      *program->instantiate()->run({make_tensor<float>({1, 1}, {13.7F})}, nullptr)[0].tensor().data<float>();
  EXPECT_EQ(rounded, std::round(rounded));
}

TEST(Stages, BindingResumesAfterASizeThatDependsOnData) {
  Builder b;
  Edge* x = b.input(make_vector<float>({1, 2, 1}));
  Edge* count = b.op("Cast", {b.op("ReduceSum", {x})}, {{"to", 7}});
  b.output(b.op("Expand", {b.op("ReduceMax", {x}), count}));
  infer_graph(b.graph, OnInvalidNode::Throw);
  EXPECT_EQ(split_into_stages(b.graph, false).size(), 2U);
  EXPECT_EQ(first_difference(run_reference(b.graph, b.inputs), {make_vector<float>({2, 2, 2, 2})}, 0, 0), "");
}

}  // namespace
}  // namespace turnout::testing
