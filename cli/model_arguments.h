#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "commands.h"
#include "turnout/session.h"

namespace turnout::cli {

/// Each argument is NAME=FILE, for .npy, .npz or .pb; or FILE.npz, for all its arrays.
std::vector<Input> read_named_files(const std::vector<std::string>& arguments, std::string_view option);

/// The arguments that every subcommand which reads a model takes.
class ModelArguments {
 public:
  /// The model and --dim; then --input, --pin and --plugin; and all those with --providers and --threads.
  void add_model_to(CLI::App& command);
  void add_inputs_to(CLI::App& command);
  void add_to(CLI::App& command);

  const std::string& path() const { return model_; }
  const std::vector<std::string>& dimension_arguments() const { return dimensions_; }
  /// As if these had been given for --providers, --dim and --threads.
  ModelArguments varied(std::vector<std::string> providers, std::vector<std::string> dimensions, int threads) const;

  // These throw UsageError for a malformed or repeated pair.
  std::vector<Input> given_inputs() const { return read_named_files(inputs_, "--input"); }
  SessionOptions options() const;
  std::map<std::string, int64_t> dimensions() const;

  Session load() const;
  /// With the sizes of --dim and of the input files fixed.
  Placement explain(const std::vector<std::string>& assumed) const;

 private:
  std::string model_;
  std::vector<std::string> inputs_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> providers_;
  std::vector<std::string> pins_;
  int threads_ = 0;
};

}  // namespace turnout::cli
