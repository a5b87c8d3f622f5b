#include "providers/plugin/plugin_provider.h"

#include "base/error.h"
#include "base/limits.h"
#include "engine/binding.h"
#include "providers/plugin/c_graph.h"
#include "providers/plugin/library.h"

namespace turnout::plugin {
namespace {

using Handle = std::unique_ptr<void, void (*)(void*)>;

/// Calls a function of the table, whose last parameter is the error's text.
template <typename Function, typename... Arguments>
void call(Function* function, Arguments... arguments) {
  TurnoutText error;
  error.text[0] = 0;
  const int32_t status = function(arguments..., &error);
  if (status == TURNOUT_OK) return;
  const std::string text =
      error.text[0] != 0 ? text_of(error) : fmt::format("the plugin gave status {} and no reason", status);
  if (status >= TURNOUT_UNAVAILABLE && status <= TURNOUT_COMPILE)
    throw ProviderError(static_cast<ProviderCause>(status - TURNOUT_UNAVAILABLE), text);
  throw Error(status == TURNOUT_INVALID_ARGUMENT ? ErrorCode::InvalidArgument : ErrorCode::Fail, text);
}

static_assert(static_cast<int>(ProviderCause::Compile) == TURNOUT_COMPILE - TURNOUT_UNAVAILABLE);

/// Later kernels were chosen for what the graph promises, so a result that breaks it must not reach them.
Tensor checked_copy(const TurnoutTensor& result, const Fact& promised) {
  bool fits = result.type == static_cast<int32_t>(promised.type) && static_cast<size_t>(result.rank) <= kHighestRank &&
              (result.rank == 0 || result.shape != nullptr) && (!promised.shape || promised.has_rank(result.rank));
  const Shape shape(result.shape, result.shape + (fits ? result.rank : 0));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    fits &= shape[axis] >= 0 && !(promised.shape && provably_differ((*promised.shape)[axis], shape[axis]));
  if (!fits || (result.data == nullptr && element_count(shape) != 0))
    throw ProviderError(ProviderCause::Lost,
                        "the plugin gave a result without the type, shape or data that it must have");
  return Tensor::borrow(promised.type, shape, result.data).clone();
}

class PluginInstance final : public Instance {
 public:
  PluginInstance(const TurnoutProvider& table, void* program, const std::vector<Fact>& outputs)
      : table_(table), outputs_(outputs), handle_(nullptr, table.release_instance) {
    void* instance = nullptr;
    call(table.instantiate, program, &instance);
    handle_.reset(instance);
  }

  std::vector<Value> run(std::vector<Value> inputs, const RunOptions* options) override {
    check_not_terminated(options);
    std::vector<TurnoutTensor> given;
    given.reserve(inputs.size());
    for (Value& input : inputs) {
      input = moved_to(nullptr, input.tensor());
      given.push_back(view_of(input.tensor()));
    }
    std::vector<TurnoutTensor> results(outputs_.size());
    call(table_.run, handle_.get(), given.data(), results.data());
    std::vector<Value> outputs;
    for (size_t i = 0; i < results.size(); ++i) outputs.emplace_back(checked_copy(results[i], outputs_[i]));
    return outputs;
  }

 private:
  const TurnoutProvider& table_;
  const std::vector<Fact>& outputs_;
  Handle handle_;
};

class PluginProgram final : public Program {
 public:
  PluginProgram(const TurnoutProvider& table, void* provider, const Graph& graph, const CompileOptions& options)
      : table_(table), handle_(nullptr, table.release_program) {
    for (const Edge* output : graph.outputs()) outputs_.push_back(Fact::of(output->fact.type, output->fact.shape));
    const CGraph view(to_portable(graph), CGraph::Constants::All);
    const TurnoutCompileOptions settings = {options.threads, options.fuse ? 1 : 0};
    void* program = nullptr;
    call(table.compile, provider, &view.get(), &settings, &program);
    handle_.reset(program);
  }

  std::unique_ptr<Instance> instantiate() const override {
    return std::make_unique<PluginInstance>(table_, handle_.get(), outputs_);
  }

 private:
  const TurnoutProvider& table_;
  std::vector<Fact> outputs_;
  Handle handle_;
};

class PluginProvider final : public Provider {
 public:
  PluginProvider(const TurnoutProvider& table, const ProviderSettings& settings)
      : table_(table), handle_(nullptr, table.destroy) {
    std::vector<TurnoutOption> options;
    options.reserve(settings.options.size());
    for (const auto& [key, value] : settings.options) options.push_back({key.c_str(), value.c_str()});
    const TurnoutSettings view = {settings.device.id, settings.memory_limit, options.size(), options.data()};
    void* provider = nullptr;
    call(table.create, &view, &provider);
    handle_.reset(provider);
  }

  std::vector<Claim> claim(const Graph& graph) const override {
    const CGraph view(to_portable(graph, [](const Node& node) { return obstacle_to(node).empty(); }),
                      CGraph::Constants::Small);
    std::vector<const char*> refusals(view.get().node_count, nullptr);
    call(table_.claim, handle_.get(), &view.get(), refusals.data());
    std::vector<Claim> claims;
    auto refusal = refusals.begin();
    for (const Node* node : graph.nodes()) {
      if (!node->regions.empty()) {
        // The host steers it, and keeps its values as it keeps this provider's.
        claims.emplace_back();
      } else if (std::string obstacle = obstacle_to(*node); !obstacle.empty()) {
        claims.push_back(Claim::declined(std::move(obstacle)));
      } else {
        const char* reason = *refusal++;
        claims.push_back(reason != nullptr ? Claim::declined(reason) : Claim());
      }
    }
    return claims;
  }

  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    return std::make_unique<PluginProgram>(table_, handle_.get(), graph, options);
  }

  void release_memory() override {
    if (table_.release_memory != nullptr) table_.release_memory(handle_.get());
  }

 private:
  const TurnoutProvider& table_;
  Handle handle_;
};

}  // namespace

std::unique_ptr<Provider> create_provider(const ProviderSettings& settings) {
  return adopt_provider(open_library(settings.library), settings);
}

std::unique_ptr<Provider> adopt_provider(const TurnoutProvider& table, const ProviderSettings& settings) {
  return std::make_unique<PluginProvider>(table, settings);
}

}  // namespace turnout::plugin
