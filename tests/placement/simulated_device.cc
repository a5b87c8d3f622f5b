#include "placement/simulated_device.h"

#include <cstring>
#include <deque>
#include <utility>

#include "base/error.h"
#include "config/provider_list.h"
#include "providers/cpu/cpu_operator.h"
#include "providers/engine_program.h"

namespace turnout::testing {
namespace {

struct Buffer final : DeviceBuffer {
  Buffer(Device& device, size_t bytes) : DeviceBuffer(device), memory(bytes) {}
  mutable std::vector<std::byte> memory;
};

class Accelerator final : public Provider, public Device {
 public:
  explicit Accelerator(Traffic& traffic) : traffic_(traffic) {}

  std::vector<Claim> claim(const Graph& graph) const override { return std::vector<Claim>(graph.nodes().size()); }
  Device* device() override { return this; }
  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& /*options*/) override {
    return compile_with_engine(std::move(graph), std::make_unique<Kernels>(*this));
  }

  std::shared_ptr<DeviceBuffer> allocate(size_t bytes) override { return std::make_shared<Buffer>(*this, bytes); }
  void upload(const void* source, DeviceAddress target, size_t bytes) override {
    move(source, resolve(target, bytes), bytes);
  }
  void download(DeviceAddress source, void* target, size_t bytes) override {
    move(resolve(source, bytes), target, bytes);
  }

 private:
  struct Kernels final : KernelLibrary {
    explicit Kernels(Accelerator& owner) : owner(owner) {}
    Device* device() const override { return &owner; }
    std::unique_ptr<Kernel> select(const Node& node) override {
      return std::make_unique<cpu::SimpleKernel>("simulated", [this, &node](const Operands& operands) -> Launch {
        return {[this, &node, operands](Tensor& /*scratch*/) { owner.evaluate(*node.op, operands); }};
      });
    }
    Accelerator& owner;
  };

  void move(const void* source, void* target, size_t bytes) {
    std::memcpy(target, source, bytes);
    ++traffic_.copies;
    traffic_.bytes += static_cast<int64_t>(bytes);
  }

  std::byte* resolve(DeviceAddress address, size_t bytes) const {
    require(address.buffer != nullptr && &address.buffer->device() == this, ErrorCode::Fail,
            "an operand is not on its device");
    std::vector<std::byte>& memory = static_cast<const Buffer*>(address.buffer)->memory;
    require(address.offset + bytes <= memory.size(), ErrorCode::Fail, "an operand runs past its buffer");
    return memory.data() + address.offset;
  }

  void evaluate(const Operator& op, const Operands& operands) const {
    std::deque<Tensor> views;
    const auto view = [&](const Tensor* tensor) -> Tensor* {
      if (tensor == nullptr) return nullptr;
      const void* data = tensor->size() != 0 ? resolve(address_of(*tensor), tensor->byte_size()) : nullptr;
      return &views.emplace_back(Tensor::borrow(tensor->type(), tensor->shape(), data));
    };
    std::vector<const Tensor*> inputs;
    for (const Tensor* input : operands.inputs)
      inputs.push_back(op.traits().is_shape_input(inputs.size()) ? input : view(input));
    std::vector<Tensor*> outputs;
    for (const Tensor* output : operands.outputs) outputs.push_back(view(output));
    op.evaluate({inputs, outputs});
  }

  Traffic& traffic_;
};

class Restricted final : public Provider {
 public:
  Restricted(std::shared_ptr<Provider> provider, std::function<bool(const Node&)> declines)
      : provider_(std::move(provider)), declines_(std::move(declines)) {}

  std::vector<Claim> claim(const Graph& graph) const override {
    std::vector<Claim> claims = provider_->claim(graph);
    const std::vector<Node*> nodes = graph.nodes();
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!nodes[i]->is_shape_arithmetic && declines_(*nodes[i])) claims[i] = Claim::declined("the test says no");
    }
    return claims;
  }
  Device* device() override { return provider_->device(); }
  bool takes_regions() const override { return provider_->takes_regions(); }
  std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) override {
    for (const Node* node : graph.nodes()) {
      require(node->is_shape_arithmetic || !declines_(*node), ErrorCode::Fail, "it was given {}, which it declined",
              node->name);
    }
    return provider_->compile(std::move(graph), options);
  }

 private:
  std::shared_ptr<Provider> provider_;
  std::function<bool(const Node&)> declines_;
};

}  // namespace

Candidate simulated_accelerator(int id, Traffic& traffic) {
  return {.choice = {"SimulatedExecutionProvider"},
          .short_name = "simulated",
          .label = fmt::format("simulated:{}", id),
          .device = {.id = id},
          .provider = std::make_shared<Accelerator>(traffic),
          .is_accelerator = true,
          .memory_limit = int64_t{1} << 40};
}

Candidate host_candidate() { return resolve_providers({{"cpu"}}, {}).front(); }

void restrict_claims(Candidate& candidate, std::function<bool(const Node&)> declines) {
  candidate.provider = std::make_shared<Restricted>(candidate.provider, std::move(declines));
}

}  // namespace turnout::testing
