#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "kernels/gpu/device_cases.h"
#include "kernels/gpu/guarded_run.h"
#include "kernels/gpu/observed_device.h"
#include "providers/gpu/sources.h"

// PoCL runs a group's threads one after another, and so forgives a missing barrier or a stray access. Oclgrind does
// not. The tests of Oclgrind start this program again, with the simulator as its only driver, for one of Simulated.

namespace turnout::testing {
namespace {

// The shapes are as small as they can be while every loop still turns twice and every tile hangs over an edge.

void products(Builder& b) {
  b.output(b.op("MatMul", {b.input(Shape{2, 3, 17}), b.input(Shape{2, 17, 5})}));
  Edge* y = b.op("Gemm", {b.input(Shape{17, 3}), b.weight({65, 17}), b.weight({65})}, {{"transA", 1}, {"transB", 1}});
  b.output(b.op("Relu", {b.op("Add", {y, b.weight({3, 65})})}));
  b.magnitude = 5;
}

void attention(Builder& b) {
  Edge* scores = b.op("MatMul", {b.input(Shape{1, 3, 17}), b.input(Shape{1, 17, 66})});
  b.output(b.op("MatMul", {b.op("Softmax", {b.op("Add", {scores, b.input(Shape{66})})}), b.input(Shape{1, 66, 3})}));
  b.magnitude = 2;
}

void windows(Builder& b) {
  Edge* x = b.input(Shape{2, 2, 4, 5});
  const std::vector<Setting> window = {
      {"kernel_shape", Ints{3, 3}}, {"pads", Ints{1, 1, 1, 0}}, {"strides", Ints{2, 1}}};
  b.output(b.op("Conv", {x, b.weight({3, 2, 3, 3}), b.weight({3})}, window));
  b.output(b.op("ConvTranspose", {x, b.weight({2, 3, 3, 3})}, window));
  b.output(b.op("Conv", {x, b.weight({4, 1, 3, 3}), b.weight({4})}, {{"group", 2}, {"pads", Ints{1, 1, 1, 1}}}));
  b.output(b.op("MaxPool", {x}, window));
  b.output(b.op("AveragePool", {x}, window));
  b.output(b.op("Resize", {x, nullptr, b.constant(make_vector<float>({1, 1, 2, 0.7F}))}, {{"mode", "linear"}}));
  b.magnitude = 5;
}

void rows(Builder& b) {
  Edge* x = b.input(Shape{19, 17});
  for (const int64_t axis : {0, 1}) {
    b.output(b.op("ReduceSum", {x, b.ints({axis})}));
    b.output(b.op("Softmax", {x}, {{"axis", axis}}));
  }
  b.output(b.op("LogSoftmax", {x}));
  b.output(b.op("LayerNormalization", {x, b.weight({17}), b.weight({17})}));
  b.output(b.op("Tanh", {b.op("Mul", {b.op("Add", {x, b.weight({17})}), b.scalar(2)})}));
  b.magnitude = 5;
}

template <DataType kType>
void movements(Builder& b) {
  Edge* x = typed_input(b, {9, 33}, kType);
  b.output(b.op("Transpose", {x}));
  b.output(b.op("Slice", {x, b.ints({-1}), b.ints({-99}), b.ints({1}), b.ints({-8})}));
  b.output(b.op("Pad", {x, b.ints({1, 0, 0, 2}), typed_input(b, {}, kType)}));
  b.output(b.op("Gather", {x, b.input(make_vector<int64_t>({8, -9}))}));
}

class Simulated : public OnDevice {
 protected:
  void SetUp() override {
    ASSERT_NE(chosen_device().name.find("Oclgrind"), std::string::npos);
    // One context only: each new one would empty the log.
    observed_ = std::make_unique<ObservedContext>();
    observed_->driver.multiplies_on_host = true;
  }

  std::string difference(void (*build)(Builder&), bool stores_halves = false, bool uses_blas = false) {
    gpu::GpuDevice device(observed_->context,
                          {.least_blas_work = uses_blas ? std::optional<int64_t>(0) : std::nullopt});
    Builder sample;
    build(sample);
    if (stores_halves) convert_to_halves(sample);
    return GuardedRun{.device = device, .guard_bytes = 0}.difference(sample);
  }

  std::unique_ptr<ObservedContext> observed_;
};

TEST_F(Simulated, DISABLED_EveryKernel) {
  using enum DataType;
  for (const auto build : {products, attention, windows, rows}) {
    for (const bool stores_halves : {false, true}) EXPECT_EQ(difference(build, stores_halves), "");
  }
  for (const auto build : {movements<Int8>, movements<Float16>, movements<Float32>, movements<Int64>})
    EXPECT_EQ(difference(build), "");
  for (const bool stores_halves : {false, true}) EXPECT_EQ(difference(products, stores_halves, true), "");
  // Every thread finds a fault, and only one may describe it.
  gpu::GpuDevice device(observed_->context, {});
  Builder faulty;
  faulty.output(faulty.op("Gather", {faulty.input(Shape{2, 3}), faulty.input(make_vector<int64_t>({2, 7, -3}))}));
  EXPECT_THROW((GuardedRun{.device = device, .guard_bytes = 0}.run(faulty)), Error);

  const std::set<std::string>& launched = observed_->driver.launched;
  EXPECT_TRUE(launched.contains("elementwise"));
  for (const gpu::Source& source : gpu::all_sources())
    EXPECT_TRUE(launched.contains(source.entry + " " + source.variant)) << source.entry << " " << source.variant;
}

TEST_F(Simulated, DISABLED_PlantedRace) {
  observed_->driver.planted = {"b_tile, sums);\n    BARRIER;", "b_tile, sums);"};
  difference([](Builder& b) { b.output(b.op("MatMul", {b.input(Shape{1, 17}), b.input(Shape{17, 1})})); });
}

TEST_F(Simulated, DISABLED_PlantedStrayWrite) {
  observed_->driver.planted = {"item >= count", "item > count"};
  difference(rows);
}

class Oclgrind : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!std::filesystem::exists(TURNOUT_OCLGRIND_DRIVER)) lack("Oclgrind is not installed");
  }

  /// All that the simulator objects to, and the output of a test that fails. Oclgrind's exit status says nothing.
  static std::string findings(std::string_view test) {
    const std::string stem = fmt::format("{}turnout-oclgrind-{}", ::testing::TempDir(), getpid());
    // The variables are what `oclgrind --data-races --check-api --log` sets. That command preloads its library, which
    // a program that opens the loader itself never calls.
    const std::string command = fmt::format(
        "OCL_ICD_VENDORS='{0}' OCLGRIND_DATA_RACES=1 OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=5 OCLGRIND_LOG='{1}.log' "
        "'{2}' --gtest_also_run_disabled_tests --gtest_filter=Simulated.DISABLED_{3} >'{1}.out' 2>&1",
        TURNOUT_OCLGRIND_DRIVER, stem, std::filesystem::read_symlink("/proc/self/exe").string(), test);
    const int status = std::system(command.c_str());
    const auto take = [](const std::string& path) {
      std::ifstream file(path);
      std::string text(std::istreambuf_iterator<char>(file), {});
      std::filesystem::remove(path);
      return text;
    };
    const std::string output = take(stem + ".out");
    const bool passed = status == 0 && output.find("[  PASSED  ] 1 test") != std::string::npos;
    return take(stem + ".log") + (passed ? "" : "The test failed:\n" + output);
  }
};

TEST_F(Oclgrind, FindsNothingInAnyKernel) { EXPECT_EQ(findings("EveryKernel"), ""); }

TEST_F(Oclgrind, FindsAPlantedRace) {
  const std::string found = findings("PlantedRace");
  EXPECT_NE(found.find("data race at local memory"), std::string::npos) << found;
}

TEST_F(Oclgrind, FindsAPlantedStrayWrite) {
  const std::string found = findings("PlantedStrayWrite");
  EXPECT_NE(found.find("Invalid write of size 4"), std::string::npos) << found;
}

}  // namespace
}  // namespace turnout::testing
