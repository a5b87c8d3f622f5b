#include "compile/placed_model.h"

#include "base/error.h"
#include "base/os/machine.h"
#include "compile/signature.h"
#include "compile/split_program.h"
#include "config/settings.h"
#include "ops/graph_builder.h"
#include "passes/simplify.h"
#include "placement/messages.h"
#include "placement/parts.h"
#include "placement/placement.h"
#include "placement/report.h"
#include "turnout/error.h"

namespace turnout {

SessionOptions apply_options(SessionOptions options, Model& model) {
  constexpr int kMaxThreads = 4096;
  require(options.threads >= 0 && options.threads <= kMaxThreads, ErrorCode::InvalidArgument,
          "The number of threads must be from 0 (all cores) to {}, but is {}", kMaxThreads, options.threads);
  if (options.threads == 0) options.threads = usable_cores();
  check_config(options);
  options.initializers.clear();
  for (std::vector<ValueInfo>* values : {&model.inputs, &model.outputs}) {
    fix_dimensions(*values, options.dimensions);
    fix_dimensions(*values, options.denoted_dimensions, &Dimension::denotation);
  }
  return options;
}

Graph prepare_graph(const Model& model, Defaults defaults, const SessionOptions& options) {
  Graph graph = model.graph.clone();
  const size_t required = model.inputs.size();
  for (size_t i = graph.inputs().size(); i-- > 0;) {
    Edge* input = graph.inputs()[i];
    if (i >= required && defaults == Defaults::Fixed) {
      graph.make_constant(input, model.defaults[i - required]);
    } else {
      input->fact = input_fact(i < required ? model.inputs[i] : model.overridable_initializers[i - required]);
    }
  }
  try {
    if (options.optimization == OptimizationLevel::None) {
      push_constants_into_regions(graph);
      infer_graph(graph, OnInvalidNode::Throw);
      expand_function_ops(graph);
    } else {
      simplify(graph, OnInvalidNode::Throw, options.pins.empty());
    }
  } catch (const Error& error) {
    // No input has been given yet, so shapes that do not fit are the model's fault.
    if (error.code() != ErrorCode::InvalidArgument) throw;
    throw Error(ErrorCode::InvalidGraph, error.what(), error.node());
  }
  return graph;
}

PlacedModel::PlacedModel(const Model& model, Defaults defaults, Candidates candidates, const SessionOptions& options)
    : options_(options),
      graph_(prepare_graph(model, defaults, options)),
      origins_(number_parts(graph_, model.origins)),
      assignment_(place(graph_, origins_, candidates, options.pins)) {}

Placement PlacedModel::report() const { return make_report(assignment_, origins_); }

std::set<size_t> PlacedModel::used_candidates() const {
  std::set<size_t> positions;
  for (const Decision& decision : assignment_.decisions()) positions.insert(decision.candidate);
  return positions;
}

std::vector<bool> PlacedModel::inputs_for_devices() const {
  const auto leaves_it_there = [this](const Node* user) {
    const Decision* decision = assignment_.find(*user);
    return user->op->traits().reads_only_shapes || (user->regions.empty() && decision != nullptr &&
                                                    assignment_.location_of_candidate(decision->candidate) != kHost);
  };
  std::vector<bool> answers;
  for (const Edge* input : graph_.inputs()) answers.push_back(std::ranges::all_of(input->users(), leaves_it_there));
  return answers;
}

std::vector<std::string> PlacedModel::warnings(const std::vector<ProviderChoice>& asked) const {
  return asked.empty() ? std::vector<std::string>() : fallback_warnings(assignment_, origins_);
}

std::unique_ptr<Runner> PlacedModel::compile() && {
  const CompileOptions options = {.threads = options_.threads, .fuse = options_.optimization == OptimizationLevel::All};
  return std::make_unique<Runner>(compile_placed(graph_, assignment_, options));
}

}  // namespace turnout
