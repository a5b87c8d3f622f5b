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
namespace {

KeepsWhole taken_whole(const Model& model, Candidates candidates, const SessionOptions& options) {
  return [&model, candidates, &options](const Node& node) {
    const Provider* first =
        node.origin >= 0 ? first_choice(model.origins[node.origin], candidates, options.pins) : nullptr;
    return first != nullptr && first->takes_whole(node);
  };
}

}  // namespace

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

Graph prepare_graph(const Model& model, Defaults defaults, const SessionOptions& options,
                    const KeepsWhole& keeps_whole) {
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
      expand_function_ops(graph, keeps_whole);
    } else {
      simplify(graph, OnInvalidNode::Throw, options.pins.empty(), keeps_whole);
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
      graph_(prepare_graph(model, defaults, options, taken_whole(model, candidates, options))),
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

std::vector<Update> PlacedModel::updates() const {
  std::vector<Update> updates;
  const auto reads_elements = [](const Node* user) { return !user->op->traits().reads_only_shapes; };
  for (size_t output = 0; output < graph_.outputs().size(); ++output) {
    const Node* node = graph_.outputs()[output]->producer();
    if (node == nullptr) continue;
    const std::optional<size_t> index =
        node->op->updated_input(std::ranges::find(node->outputs(), graph_.outputs()[output]) - node->outputs().begin());
    const auto input = index ? std::ranges::find(graph_.inputs(), node->input(*index)) : graph_.inputs().end();
    if (input == graph_.inputs().end() || (*input)->is_graph_output()) continue;
    if (std::ranges::count_if((*input)->users(), reads_elements) == 1)
      updates.push_back({static_cast<size_t>(input - graph_.inputs().begin()), output});
  }
  return updates;
}

std::vector<std::string> PlacedModel::warnings(const std::vector<ProviderChoice>& asked) const {
  return asked.empty() ? std::vector<std::string>() : fallback_warnings(assignment_, origins_);
}

std::unique_ptr<Runner> PlacedModel::compile() && {
  const CompileOptions options = {.threads = options_.threads, .fuse = options_.optimization == OptimizationLevel::All};
  return std::make_unique<Runner>(compile_placed(graph_, assignment_, options));
}

}  // namespace turnout
