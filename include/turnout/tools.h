#pragma once

// What the command line's verify and optimize are made of.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "turnout/session.h"

namespace turnout {

/// How far one value is from another.
struct Difference {
  bool is_within(std::optional<double> tolerance = {}) const {
    return mismatch.empty() && error <= tolerance.value_or(usual_tolerance);
  }

  /// For floats, the norm of the difference over that of the expected value.
  double error = 0;
  /// What no tolerance excuses: another type, shape, integer or string, or a NaN or an infinity on one side only.
  std::string mismatch;
  /// What rounding can explain in a whole model, for the least exact type among the elements.
  double usual_tolerance = 0;
};

Difference difference_between(const Value& actual, const Value& expected);

/// A file that holds one TensorProto, as in ONNX's test_data_set folders.
Tensor read_tensor_file(const std::filesystem::path& path);

/// A node that goes wrong, and a small model that shows it.
struct WrongNode {
  std::string name;
  std::string op_type;
  Difference difference;
  /// False if it is right by itself, and wrong only behind the nodes that feed it. The model then has those too.
  bool is_wrong_alone = true;
  std::string model;
  std::vector<Input> inputs;
  std::vector<Input> expected;
};

/// Gives each node the inputs that the reference implementations compute for it, under these options, and returns the
/// first whose results differ from theirs. It holds every intermediate value in memory.
std::optional<WrongNode> find_wrong_node(const std::filesystem::path& model, const SessionOptions& options,
                                         const std::vector<Input>& inputs, std::optional<double> tolerance = {});

/// For each output that depends on random nodes without a seed, those nodes, as "RandomNormal 'name'". No two runs
/// agree on such an output.
std::map<std::string, std::vector<std::string>> random_outputs(const std::filesystem::path& model,
                                                               const SessionOptions& options = {});

struct OptimizeOptions {
  /// Stores large float32 weights as float16. The arithmetic stays float32.
  bool half_weights = false;
  /// The name of a file beside the output, for the weights. By default they get one only past 2 GB.
  std::string data_file;
};

struct OptimizeReport {
  /// Nodes by operator.
  std::map<std::string, int64_t> before;
  std::map<std::string, int64_t> after;
  /// Empty if there is none.
  std::filesystem::path data_file;
};

/// Writes the simplified and fused model as ONNX. A failure leaves what was at `output` whole.
OptimizeReport optimize(const std::filesystem::path& model, const std::filesystem::path& output,
                        const SessionOptions& options = {}, const OptimizeOptions& how = {});

}  // namespace turnout
