#include <gtest/gtest.h>

#include "ops/inference.h"
#include "providers/gpu/gpu_provider.h"
#include "support/builder.h"
#include "turnout/error.h"

namespace turnout::testing {
namespace {

std::unique_ptr<gpu::Driver> open_nothing(const DeviceInfo& /*device*/) {
  throw ProviderError(ProviderCause::Unavailable, "the device was opened");
}

/// The reason for each node, which is empty for one that is accepted.
std::vector<std::string> reasons(Builder& b) {
  infer_graph(b.graph, OnInvalidNode::Throw);
  std::vector<std::string> all;
  for (const Claim& claim : gpu::create_provider(open_nothing, {})->claim(b.graph)) {
    EXPECT_EQ(claim.accepted, claim.reason.empty());
    all.push_back(claim.reason);
  }
  return all;
}

TEST(GpuClaims, SayWhatIsMissingWithoutOpeningTheDevice) {
  Builder b;
  Edge* x = b.declare(DataType::Float32, {2, 3, 4});
  Edge* integers = b.declare(DataType::Int64, {3, 3});
  b.op("Relu", {x});
  b.op("NonZero", {x});
  b.op("Relu", {b.declare(DataType::Float64, {2})});
  b.op("MatMul", {integers, integers});
  b.ops(2, "MaxPool", {x}, {{"kernel_shape", Ints{2}}});
  b.op("Transpose", {b.declare(DataType::Float32, Dims(9, 2))});
  const std::vector<std::string> expected = {"",
                                             "it has no kernel for NonZero",
                                             "it has no kernels for double",
                                             "it has no kernel for MatMul on int64",
                                             "it has no kernel for MaxPool with indices",
                                             "its kernels take up to 8 axes"};
  EXPECT_EQ(reasons(b), expected);
}

TEST(GpuClaims, TakeAnOperatorExactlyIfItsDecompositionIsTaken) {
  Builder b;
  for (const DataType type : {DataType::Float32, DataType::Float16, DataType::Float64}) {
    Edge* channels = b.declare(type, {3});
    b.op("InstanceNormalization", {b.declare(type, {2, 3, 4}), channels, channels});
  }
  EXPECT_EQ(reasons(b), (std::vector<std::string>{"", "", "it has no kernels for double"}));
}

TEST(GpuOptions, AWrongValueIsRefusedAtOnce) {
  EXPECT_NO_THROW(gpu::create_provider(open_nothing, {.options = {{"blas", "0"}, {"cache_dir", ""}}}));
  EXPECT_THROW(gpu::create_provider(open_nothing, {.options = {{"blas", "perhaps"}}}), Error);
}

}  // namespace
}  // namespace turnout::testing
