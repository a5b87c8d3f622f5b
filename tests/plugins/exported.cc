#include "plugins/exported.h"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

#include "ops/portable_graph.h"
#include "providers/cpu/cpu_provider.h"
#include "providers/plugin/c_graph.h"
#include "tensor/device.h"

namespace turnout::testing {
namespace {

Factory factory;

struct ExportedProvider {
  std::unique_ptr<Provider> provider;
  std::mutex mutex;
  std::set<std::string> refusals;
};

struct ExportedProgram {
  std::unique_ptr<Program> program;
  size_t input_count;
};

struct ExportedInstance {
  std::unique_ptr<Instance> instance;
  size_t input_count;
  std::vector<Value> outputs;
};

template <typename Action>
int32_t status_of(TurnoutText* text, const Action& action) {
  try {
    action();
    return TURNOUT_OK;
  } catch (const Error& error) {
    std::snprintf(text->text, sizeof(text->text), "%s", error.what());
    if (const auto* fault = dynamic_cast<const ProviderError*>(&error))
      return TURNOUT_UNAVAILABLE + static_cast<int32_t>(fault->cause());
    return error.code() == ErrorCode::InvalidArgument ? TURNOUT_INVALID_ARGUMENT : TURNOUT_FAILED;
  }
}

Tensor tensor_of(const TurnoutTensor& view) {
  return Tensor::borrow(static_cast<DataType>(view.type), Shape(view.shape, view.shape + view.rank), view.data);
}

PlainAttribute attribute_of(const TurnoutAttribute& attribute) {
  const auto* reals = static_cast<const float*>(attribute.items);
  const auto* integers = static_cast<const int64_t*>(attribute.items);
  const auto* strings = static_cast<const char* const*>(attribute.items);
  switch (attribute.kind) {
    case TURNOUT_FLOAT:
      return *reals;
    case TURNOUT_INT:
      return *integers;
    case TURNOUT_STRING:
      return std::string(*strings);
    case TURNOUT_FLOATS:
      return std::vector<float>(reals, reals + attribute.count);
    case TURNOUT_INTS:
      return std::vector<int64_t>(integers, integers + attribute.count);
    case TURNOUT_STRINGS:
      return std::vector<std::string>(strings, strings + attribute.count);
    default:
      return std::make_shared<const Constant>(tensor_of(*static_cast<const TurnoutTensor*>(attribute.items)).clone());
  }
}

std::vector<int32_t> vector_of(TurnoutList list) { return {list.values, list.values + list.count}; }

Graph graph_of(const TurnoutGraph& graph) {
  PortableGraph portable = {.inputs = vector_of(graph.inputs), .outputs = vector_of(graph.outputs)};
  for (const TurnoutValue& value : std::span(graph.values, graph.value_count)) {
    const TurnoutTensor& view = value.tensor;
    PortableGraph::Value read = {.name = value.name, .type = static_cast<DataType>(view.type)};
    if (view.rank >= 0) read.shape.emplace(view.shape, view.shape + view.rank);
    for (const int64_t size : read.shape.value_or(Shape()))
      portable.typical_sizes.resize(std::max(std::ssize(portable.typical_sizes), -size), 1);
    if (value.is_constant != 0) {
      // A claim is not shown large weights, and does not read them.
      const Tensor tensor = tensor_of(view);
      read.constant =
          std::make_shared<const Constant>(view.data != nullptr ? tensor.clone() : Tensor(read.type, tensor.shape()));
    }
    portable.values.push_back(std::move(read));
  }
  for (const TurnoutNode& node : std::span(graph.nodes, graph.node_count)) {
    PortableGraph::Node read = {
        node.name, node.domain, node.op_type, node.opset, vector_of(node.inputs), vector_of(node.outputs)};
    for (const TurnoutAttribute& attribute : std::span(node.attributes, node.attribute_count))
      read.attributes.emplace(attribute.name, attribute_of(attribute));
    read.is_shape_arithmetic = node.is_shape_arithmetic != 0;
    portable.nodes.push_back(std::move(read));
  }
  return from_portable(portable);
}

int32_t probe(TurnoutDevice* devices, size_t /*capacity*/, size_t* count, TurnoutText* /*error*/) {
  devices[0] = {.kind = TURNOUT_DEVICE_OTHER, .memory = int64_t{1} << 34, .name = {"A test's device"}};
  *count = 1;
  return TURNOUT_OK;
}

int32_t create(const TurnoutSettings* view, void** provider, TurnoutText* error) {
  ProviderSettings settings = {.device = {.id = view->device_id}, .memory_limit = view->memory_limit};
  for (const TurnoutOption& option : std::span(view->options, view->option_count))
    settings.options.emplace(option.key, option.value);
  return status_of(error, [&] { *provider = new ExportedProvider{factory(settings)}; });
}

int32_t claim(void* handle, const TurnoutGraph* graph, const char** refusals, TurnoutText* error) {
  auto& exported = *static_cast<ExportedProvider*>(handle);
  return status_of(error, [&] {
    const std::lock_guard lock(exported.mutex);
    for (const Claim& claim : exported.provider->claim(graph_of(*graph)))
      *refusals++ = claim.accepted ? nullptr : exported.refusals.insert(claim.reason).first->c_str();
  });
}

int32_t compile(void* handle, const TurnoutGraph* graph, const TurnoutCompileOptions* options, void** program,
                TurnoutText* error) {
  Provider& provider = *static_cast<ExportedProvider*>(handle)->provider;
  return status_of(error, [&] {
    *program = new ExportedProgram{provider.compile(graph_of(*graph), {options->threads, options->may_fuse != 0}),
                                   graph->inputs.count};
  });
}

int32_t instantiate(void* handle, void** instance, TurnoutText* error) {
  const auto& exported = *static_cast<ExportedProgram*>(handle);
  return status_of(error, [&] {
    *instance = new ExportedInstance{exported.program->instantiate(), exported.input_count};
  });
}

int32_t run(void* handle, const TurnoutTensor* inputs, TurnoutTensor* outputs, TurnoutText* error) {
  auto& exported = *static_cast<ExportedInstance*>(handle);
  return status_of(error, [&] {
    std::vector<Value> given;
    for (const TurnoutTensor& input : std::span(inputs, exported.input_count)) given.emplace_back(tensor_of(input));
    exported.outputs = exported.instance->run(std::move(given), nullptr);
    for (Value& output : exported.outputs) {
      output = moved_to(nullptr, output.tensor());
      *outputs++ = plugin::view_of(output.tensor());
    }
  });
}

template <typename Object>
void release(void* handle) {
  delete static_cast<Object*>(handle);
}

void release_memory(void* handle) { static_cast<ExportedProvider*>(handle)->provider->release_memory(); }

struct WatchedInstance final : Instance {
  WatchedInstance(std::unique_ptr<Instance> inner, const Watcher& watcher)
      : inner(std::move(inner)), watcher(watcher) {}

  std::vector<Value> run(std::vector<Value> inputs, const RunOptions* options) override {
    std::vector<Value> outputs = inner->run(std::move(inputs), options);
    watcher("run", &outputs);
    return outputs;
  }

  std::unique_ptr<Instance> inner;
  const Watcher& watcher;
};

struct WatchedProgram final : Program {
  WatchedProgram(std::unique_ptr<Program> inner, const Watcher& watcher) : inner(std::move(inner)), watcher(watcher) {}

  std::unique_ptr<Instance> instantiate() const override {
    return std::make_unique<WatchedInstance>(inner->instantiate(), watcher);
  }

  std::unique_ptr<Program> inner;
  const Watcher& watcher;
};

struct WatchedProvider final : Provider {
  explicit WatchedProvider(Watcher watcher) : watcher(std::move(watcher)) {}

  std::vector<Claim> claim(const Graph& graph) const override {
    watcher("claim", nullptr);
    return inner->claim(graph);
  }

  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    watcher("compile", nullptr);
    return std::make_unique<WatchedProgram>(inner->compile(std::move(graph), options), watcher);
  }

  void release_memory() override { watcher("release_memory", nullptr); }

  Watcher watcher;
  std::unique_ptr<Provider> inner = cpu::create_provider({});
};

}  // namespace

TurnoutProvider export_provider(const char* name, const char* const* options, const char* const* conflicts,
                                Factory create_provider) {
  factory = std::move(create_provider);
  return {TURNOUT_PROVIDER_ABI_VERSION,
          name,
          options,
          conflicts,
          probe,
          create,
          release<ExportedProvider>,
          claim,
          compile,
          release<ExportedProgram>,
          instantiate,
          release<ExportedInstance>,
          run,
          release_memory};
}

std::unique_ptr<Provider> watched_cpu(Watcher watcher) { return std::make_unique<WatchedProvider>(std::move(watcher)); }

}  // namespace turnout::testing
