#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "commands.h"
#include "turnout/session.h"

namespace turnout::cli {

/// The arguments that every subcommand which reads a model takes.
class ModelArguments {
 public:
  void add_to(CLI::App& command);

  // These throw UsageError for a malformed or repeated pair.
  std::map<std::string, std::string> input_files() const;
  std::map<std::string, int64_t> dimensions() const;

  Session load() const;
  /// With the sizes of --dim and of the input files fixed.
  Placement explain(const std::vector<std::string>& assumed) const;

 private:
  SessionOptions options() const;

  std::string model_;
  std::vector<std::string> inputs_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> providers_;
  std::vector<std::string> pins_;
  int threads_ = 0;
};

}  // namespace turnout::cli
