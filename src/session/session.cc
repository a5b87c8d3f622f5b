#include "turnout/session.h"

#include <algorithm>
#include <mutex>
#include <new>
#include <stdexcept>
#include <utility>

#include "base/cores.h"
#include "base/error.h"
#include "onnx/reader.h"
#include "ops/inference.h"
#include "passes/simplify.h"
#include "session/provider_list.h"
#include "session/runner.h"
#include "session/signature.h"

namespace turnout {
namespace {

constexpr int kMostThreads = 4096;

Value deep_copy(const Value& value) {
  if (value.is_tensor()) return value.tensor().clone();
  if (value.is_none()) return {};
  std::vector<Value> elements;
  for (const Value& element : value.sequence()) elements.push_back(deep_copy(element));
  return Value(std::move(elements));
}

std::vector<Value> pick_outputs(std::vector<Value> outputs, const std::vector<size_t>& positions) {
  std::vector<Value> picked;
  picked.reserve(positions.size());
  for (auto position = positions.begin(); position != positions.end(); ++position) {
    const bool comes_again = std::find(position + 1, positions.end(), *position) != positions.end();
    picked.push_back(comes_again ? deep_copy(outputs[*position]) : std::move(outputs[*position]));
  }
  return picked;
}

void load_constants(const Graph& graph) {
  const auto load = [](Edge* edge) {
    if (edge != nullptr && edge->is_constant())
      edge->fact.constant = std::make_shared<Constant>(edge->fact.constant->load());
  };
  std::for_each(graph.outputs().begin(), graph.outputs().end(), load);
  for (const Node* node : graph.nodes()) {
    std::for_each(node->inputs().begin(), node->inputs().end(), load);
    for (const auto& region : node->regions) load_constants(*region);
  }
}

/// Turns a failed allocation, which a wrong size in a file can cause, into an Error like any other.
template <typename Action>
auto reporting_memory(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::Fail, "out of memory");
  } catch (const std::length_error&) {
    fail(ErrorCode::Fail, "out of memory");
  }
}

}  // namespace

class Session::State {
 public:
  enum class Source { File, CallersBytes };

  State(Model model, Source source, SessionOptions options) : model_(std::move(model)), options_(std::move(options)) {
    require(options_.threads >= 0 && options_.threads <= kMostThreads, ErrorCode::InvalidArgument,
            "The number of threads must be from 0 (all cores) to {}, but is {}", kMostThreads, options_.threads);
    if (options_.threads == 0) options_.threads = usable_cores();
    providers_ = open_providers(options_.providers, options_);
    fix_dimensions(model_.inputs, options_.dimensions);
    fix_dimensions(model_.outputs, options_.dimensions);

    // Old exporters list every weight as an input. So defaults are compiled as constants, and the graph is kept for
    // a second program in case a run does replace one.
    const bool keeps_graph = !model_.defaults.empty();
    if (keeps_graph && source == Source::CallersBytes) {
      load_constants(model_.graph);
      load_defaults();
    }
    Graph graph = keeps_graph ? model_.graph.clone() : std::move(model_.graph);
    for (size_t i = model_.defaults.size(); i-- > 0;) graph.make_constant(graph.inputs().back(), model_.defaults[i]);
    runner_ = compile(std::move(graph), providers_);
  }

  const Model& model() const { return model_; }

  std::vector<OpenProvider> providers() {
    const std::lock_guard lock(mutex_);
    return providers_;
  }

  void set_providers(const std::vector<ProviderChoice>& choices) {
    std::vector<OpenProvider> providers = open_providers(choices, options_);
    // One provider is built in, so every list that opens leads to the program that is already compiled.
    const std::lock_guard lock(mutex_);
    providers_ = std::move(providers);
  }

  std::vector<Value> run(const std::vector<Input>& inputs, const RunOptions* options) {
    std::vector<Value> values = arrange_inputs(inputs, model_.inputs, model_.overridable_initializers);
    if (values.size() == model_.inputs.size()) return runner_->run(std::move(values), options);
    Runner& runner = overriding_runner();
    for (size_t i = 0; i < model_.defaults.size(); ++i) {
      Value& value = values[model_.inputs.size() + i];
      if (value.is_none()) value = model_.defaults[i]->load();
    }
    return runner.run(std::move(values), options);
  }

 private:
  void load_defaults() {
    for (ConstantPtr& constant : model_.defaults) constant = std::make_shared<const Constant>(constant->load());
  }

  Runner& overriding_runner() {
    const std::lock_guard lock(mutex_);
    if (overriding_runner_ == nullptr) {
      load_defaults();
      overriding_runner_ = compile(model_.graph.clone(), providers_);
    }
    return *overriding_runner_;
  }

  std::unique_ptr<Runner> compile(Graph graph, const std::vector<OpenProvider>& providers) const {
    const size_t required = model_.inputs.size();
    for (size_t i = 0; i < graph.inputs().size(); ++i) {
      graph.inputs()[i]->fact =
          input_fact(i < required ? model_.inputs[i] : model_.overridable_initializers[i - required]);
    }
    try {
      if (options_.optimization == OptimizationLevel::None) {
        push_constants_into_regions(graph);
        infer_graph(graph, OnInvalidNode::Throw);
      } else {
        simplify(graph, OnInvalidNode::Throw);
      }
    } catch (const Error& error) {
      // No input has been given yet, so shapes that do not fit are the model's fault.
      if (error.code() != ErrorCode::InvalidArgument) throw;
      throw Error(ErrorCode::InvalidGraph, error.what(), error.node());
    }
    const Provider& provider = choose_provider(providers, graph);
    const CompileOptions options = {.threads = options_.threads,
                                    .fuse = options_.optimization == OptimizationLevel::All};
    return std::make_unique<Runner>(provider.compile(std::move(graph), options));
  }

  Model model_;
  SessionOptions options_;
  std::unique_ptr<Runner> runner_;
  std::mutex mutex_;
  std::vector<OpenProvider> providers_;
  std::unique_ptr<Runner> overriding_runner_;
};

Session::Session(const std::filesystem::path& model, const SessionOptions& options)
    : state_(
          reporting_memory([&] { return std::make_unique<State>(read_model(model), State::Source::File, options); })) {}

Session Session::from_bytes(std::span<const std::byte> model, const SessionOptions& options) {
  return Session(reporting_memory(
      [&] { return std::make_unique<State>(read_model(model), State::Source::CallersBytes, options); }));
}

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<ValueInfo>& Session::inputs() const { return state_->model().inputs; }
const std::vector<ValueInfo>& Session::overridable_initializers() const {
  return state_->model().overridable_initializers;
}
const std::vector<ValueInfo>& Session::outputs() const { return state_->model().outputs; }
const ModelMetadata& Session::metadata() const { return state_->model().metadata; }

std::vector<ProviderChoice> Session::providers() const {
  std::vector<ProviderChoice> choices;
  for (OpenProvider& provider : state_->providers()) choices.push_back(std::move(provider.choice));
  return choices;
}

void Session::set_providers(const std::vector<ProviderChoice>& providers) { state_->set_providers(providers); }

std::vector<Value> Session::run(const std::vector<Input>& inputs, const std::vector<std::string>& output_names,
                                const RunOptions* options) const {
  return reporting_memory([&] {
    if (output_names.empty()) return state_->run(inputs, options);
    const std::vector<size_t> positions = find_outputs(output_names, outputs());
    return pick_outputs(state_->run(inputs, options), positions);
  });
}

std::string_view version() { return TURNOUT_VERSION; }

}  // namespace turnout
