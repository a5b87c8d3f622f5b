#pragma once

#include <set>

#include "onnx/reader.h"
#include "ops/inference.h"
#include "placement/assignment.h"
#include "providers/runner.h"
#include "turnout/placement.h"

namespace turnout {

/// Checks the options, and applies those that change what the model declares.
SessionOptions apply_options(SessionOptions options, Model& model);

/// Whether the initializers that are also inputs are compiled as constants, or can be replaced in a run.
enum class Defaults { Fixed, Replaceable };

/// The model's graph with its facts, simplified as far as the options say.
Graph prepare_graph(const Model& model, Defaults defaults, const SessionOptions& options,
                    const KeepsWhole& keeps_whole = {});

/// An input, and an output that is that input with a few elements changed, as a cache's past and present are.
struct Update {
  size_t input;
  size_t output;
};

/// A model that is simplified and placed, but not compiled. No device has been opened for it.
class PlacedModel {
 public:
  /// The candidates must outlive it.
  PlacedModel(const Model& model, Defaults defaults, Candidates candidates, const SessionOptions& options);
  PlacedModel(const PlacedModel&) = delete;
  PlacedModel& operator=(const PlacedModel&) = delete;

  Placement report() const;
  /// The positions of those that have work.
  std::set<size_t> used_candidates() const;
  /// For each input, whether it may be handed over in a device's memory.
  std::vector<bool> inputs_for_devices() const;
  /// Those that can be made in place, since nothing else reads the input.
  std::vector<Update> updates() const;
  /// None if nothing was asked for.
  std::vector<std::string> warnings(const std::vector<ProviderChoice>& asked) const;
  std::unique_ptr<Runner> compile() &&;

 private:
  const SessionOptions& options_;
  Graph graph_;
  std::vector<Origin> origins_;
  Assignment assignment_;
};

}  // namespace turnout
