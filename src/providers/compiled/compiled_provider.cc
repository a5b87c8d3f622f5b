#include "providers/compiled/compiled_provider.h"

#include <algorithm>
#include <mutex>

#include "engine/binding.h"
#include "providers/compiled/claims.h"
#include "providers/compiled/shape_cache.h"
#include "providers/option_values.h"
#include "tensor/device.h"

namespace turnout::compiled {
namespace {

class CompiledProgram final : public Program {
 public:
  CompiledProgram(Toolchain& toolchain, const Graph& graph, size_t cached_shapes)
      : toolchain_(toolchain), schedule_(cut_into_subgraphs(graph, toolchain.supported_ops())) {
    for (const Subgraph& subgraph : schedule_.subgraphs) {
      caches_.push_back(std::make_unique<ShapeCache>(toolchain, subgraph, cached_shapes));
      caches_.back()->prepare();
    }
  }

  std::unique_ptr<Instance> instantiate() const override;

  std::vector<Value> run(const std::vector<Value>& inputs, const RunOptions* options) const {
    toolchain_.require_not_forked();
    check_not_terminated(options);
    std::vector<Tensor> slots = schedule_.slots;
    for (size_t i = 0; i < inputs.size(); ++i) slots[i] = moved_to(nullptr, inputs[i].tensor());
    for (size_t index = 0; index < caches_.size(); ++index) {
      const Subgraph& subgraph = schedule_.subgraphs[index];
      std::vector<Tensor> entering;
      entering.reserve(subgraph.inputs.size());
      for (const size_t slot : subgraph.inputs) entering.push_back(slots[slot]);
      std::vector<Tensor> leaving = caches_[index]->find(entering)->run(entering);
      for (size_t i = 0; i < leaving.size(); ++i) slots[subgraph.outputs[i]] = std::move(leaving[i]);
      check_not_terminated(options);
    }
    std::vector<Value> outputs;
    outputs.reserve(schedule_.outputs.size());
    for (const size_t slot : schedule_.outputs) outputs.emplace_back(slots[slot]);
    slots.clear();
    for (Value& output : outputs) {
      if (!TensorStorage::is_exclusive(output.tensor())) output = output.tensor().clone();
    }
    return outputs;
  }

 private:
  Toolchain& toolchain_;
  Schedule schedule_;
  std::vector<std::unique_ptr<ShapeCache>> caches_;
};

/// The state of a run is the vendor's.
class CompiledInstance final : public Instance {
 public:
  explicit CompiledInstance(const CompiledProgram& program) : program_(program) {}

  std::vector<Value> run(std::vector<Value> inputs, const RunOptions* options) override {
    return program_.run(inputs, options);
  }

 private:
  const CompiledProgram& program_;
};

std::unique_ptr<Instance> CompiledProgram::instantiate() const { return std::make_unique<CompiledInstance>(*this); }

std::filesystem::path cache_folder(const Vendor& vendor, const ProviderSettings& settings) {
  if (const auto given = settings.options.find("cache_dir"); given != settings.options.end()) return given->second;
  const std::filesystem::path user_folder = default_cache_folder();
  return vendor.caches_by_default && !user_folder.empty() ? user_folder / "models" : std::filesystem::path();
}

class CompiledProvider final : public Provider {
 public:
  CompiledProvider(Vendor vendor, const ProviderSettings& settings)
      : vendor_(std::move(vendor)), toolchain_(vendor_, cache_folder(vendor_, settings)) {
    if (const auto given = settings.options.find("cached_shapes"); given != settings.options.end())
      cached_shapes_ = positive_count(given->first, given->second);
  }

  std::vector<Claim> claim(const Graph& graph) const override { return claim_nodes(graph, vendor_.supported_ops); }

  std::vector<std::string> reduced_precision() const override { return vendor_.reduced_precision; }

  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    toolchain_.open(options.threads);
    decompose_refused(graph, vendor_.supported_ops);
    return std::make_unique<CompiledProgram>(toolchain_, graph, cached_shapes_);
  }

 private:
  Vendor vendor_;
  Toolchain toolchain_;
  /// Each holds the weights once more.
  size_t cached_shapes_ = 8;
};

}  // namespace

std::unique_ptr<Provider> create_provider(Vendor vendor, const ProviderSettings& settings) {
  return std::make_unique<CompiledProvider>(std::move(vendor), settings);
}

}  // namespace turnout::compiled
