#include <gtest/gtest.h>

#include "compile/split_program.h"
#include "passes/simplify.h"
#include "placement/placement.h"
#include "placement/random_graph.h"
#include "placement/report.h"
#include "placement/simulated_device.h"
#include "support/comparison.h"
#include "turnout/error.h"

namespace turnout::testing {
namespace {

constexpr int64_t kChainWidth = 64;

/// A chain of nodes on a [1, kChainWidth] value, for an accelerator that lacks Softmax, and then the host.
class Chain : public ::testing::Test {
 protected:
  Chain() {
    restrict_claims(candidates_[0], [](const Node& node) { return node.op_type == "Softmax"; });
  }

  /// One letter for each node: A for the accelerator and H for the host.
  std::string place_chain(const std::vector<std::string>& op_types, const std::vector<Pin>& pins = {}) {
    b_.inputs = {b_.floats({1, kChainWidth})};
    b_.graph = {};
    Edge* x = b_.declare(DataType::Float32, {1, kChainWidth});
    for (const std::string& op_type : op_types) {
      x = op_type == "MatMul" ? b_.op(op_type, {x, b_.constant(b_.floats({kChainWidth, kChainWidth}, 0.1F))})
                              : b_.op(op_type, {x});
    }
    b_.output(x);
    const std::vector<Value> expected = run_reference(b_.graph, b_.inputs);
    const std::vector<Origin> origins = number_nodes(b_.graph);
    simplify(b_.graph, OnInvalidNode::Throw);
    const Assignment assignment = place(b_.graph, origins, candidates_, pins);
    report_ = make_report(assignment, origins);
    const auto program = compile_placed(b_.graph, assignment, {});
    traffic_ = {};
    EXPECT_EQ(first_difference(program->instantiate()->run(b_.inputs, nullptr), expected, 1e-6, 1), "");
    EXPECT_EQ(traffic_.copies, std::ssize(report_.copies));
    EXPECT_EQ(traffic_.bytes, report_.copies.empty() ? 0 : traffic_.copies * report_.copies.front().bytes);
    std::string letters;
    for (const PlacedNode& node : report_.nodes) letters += node.provider == kHostName ? 'H' : 'A';
    return letters;
  }

  Builder b_;
  Traffic traffic_;
  std::vector<Candidate> candidates_ = {simulated_accelerator(0, traffic_), host_candidate()};
  Placement report_;
};

TEST_F(Chain, CopiesOnlyAtTheBorders) {
  EXPECT_EQ(place_chain({"MatMul", "Relu", "MatMul"}), "AAA");
  EXPECT_EQ(traffic_.copies, 2);
  EXPECT_EQ(place_chain({"MatMul", "Softmax", "MatMul"}), "AHA");
  EXPECT_EQ(traffic_.copies, 4);
}

TEST_F(Chain, LightWorkBetweenTwoCopiesJoinsItsNeighbours) {
  EXPECT_EQ(place_chain({"MatMul", "Softmax", "Relu", "Tanh", "Softmax"}), "AHHHH");
  EXPECT_NE(report_.nodes[2].declined.at(0).second.find("two copies"), std::string::npos);
  EXPECT_EQ(place_chain({"Softmax", "Relu", "MatMul", "Softmax"}), "HAAH");
  EXPECT_EQ(place_chain({"Relu", "Softmax"}), "HH");
}

TEST_F(Chain, AModelOfLightWorkAloneStaysAsListed) { EXPECT_EQ(place_chain({"Relu", "Tanh"}), "AA"); }

TEST_F(Chain, APinHoldsAnIsland) {
  EXPECT_EQ(place_chain({"Softmax", "Relu", "Tanh", "Softmax"}, {{"n1", "simulated"}}), "HAAH");
}

TEST_F(Chain, AsMuchAsFitsStaysInOnePiece) {
  constexpr int64_t kWeights = kChainWidth * kChainWidth * sizeof(float);
  const std::vector<std::string> layers(6, "MatMul");
  candidates_[0].memory_limit = 3 * kWeights + kWeights / 2;
  EXPECT_EQ(place_chain(layers), "AAAHHH");
  EXPECT_NE(report_.nodes[5].declined.at(0).second.find("does not fit"), std::string::npos);
  EXPECT_EQ(place_chain(layers, {{"n5", "simulated"}}), "AAHHHA");
  EXPECT_THROW(place_chain(layers, {{"op:MatMul", "simulated"}}), Error);
  candidates_[0].memory_limit = 0;
  EXPECT_EQ(place_chain(layers), "HHHHHH");
}

TEST(Glob, KnowsOnlyStarAndQuestionMark) {
  EXPECT_TRUE(matches_glob("/encoder/layer.0/*", "/encoder/layer.0/attention/MatMul"));
  EXPECT_FALSE(matches_glob("/encoder/layer.1/*", "/encoder/layer.10/MatMul"));
  EXPECT_TRUE(matches_glob("*a?c*d", "xabxabcdd"));
  EXPECT_TRUE(matches_glob("block[0]", "block[0]"));
  EXPECT_TRUE(matches_glob("*", ""));
  EXPECT_FALSE(matches_glob("Add", "Add_1"));
}

}  // namespace
}  // namespace turnout::testing
