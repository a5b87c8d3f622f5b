#include <gtest/gtest.h>

#include <cmath>

#include "kernels/cases.h"
#include "ops/inference.h"
#include "providers/cpu/cpu_operator.h"
#include "providers/engine_program.h"
#include "support/comparison.h"
#include "support/guarded_kernels.h"
#include "turnout/error.h"

namespace turnout::testing {
namespace {

using Fault = void (*)(float* x, float* y);

/// The reference implementation, and then a fault.
class FaultyKernels final : public KernelLibrary {
 public:
  explicit FaultyKernels(Fault fault) : fault_(fault) {}

  std::unique_ptr<Kernel> select(const Node& node) override {
    return std::make_unique<cpu::SimpleKernel>("faulty", [this, &node](const Operands& operands) -> Launch {
      return {[this, &node, operands](Tensor& /*scratch*/) {
        node.op->evaluate(operands);
        fault_(const_cast<float*>(operands.input(0).data<float>()), operands.output().data<float>());
      }};
    });
  }

 private:
  Fault fault_;
};

std::string difference_with(Fault fault, bool page_in_front = false) {
  Builder b;
  b.output(b.op("Neg", {b.input(b.floats({5}))}));
  const std::vector<Value> expected = run_reference(b.graph, b.inputs);
  infer_graph(b.graph, OnInvalidNode::Throw);
  std::set<std::string> launched;
  const auto program = compile_with_engine(
      std::move(b.graph), guard_kernels(std::make_unique<FaultyKernels>(fault), page_in_front, launched));
  return first_difference(program->instantiate()->run(b.inputs, nullptr), expected, kTolerance, 1);
}

TEST(Harness, PassesASoundKernel) {
  EXPECT_EQ(difference_with([](float*, float*) {}), "");
}

TEST(Harness, CatchesAWrongValue) {
  EXPECT_NE(difference_with([](float*, float* y) { y[4] += 1e-5F; }), "");
  EXPECT_NE(difference_with([](float*, float* y) { y[0] = std::nanf(""); }), "");
}

TEST(Harness, CatchesAStrayWrite) {
  EXPECT_THROW(difference_with([](float*, float* y) { y[-1] = 0; }), Error);
  EXPECT_THROW(difference_with([](float*, float* y) { y[5] = 0; }, true), Error);
  EXPECT_THROW(difference_with([](float* x, float*) { x[2] = 9; }), Error);
}

TEST(HarnessDeathTest, CatchesAStrayRead) {
  EXPECT_DEATH(difference_with([](float* x, float* y) { y[0] = x[5]; }), "");
}

}  // namespace
}  // namespace turnout::testing
