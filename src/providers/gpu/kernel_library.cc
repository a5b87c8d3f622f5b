#include "providers/gpu/binders.h"
#include "providers/gpu/gpu_provider.h"

namespace turnout::gpu {
namespace {

/// Weights are used as the file lays them out, so a kernel is only a way to bind.
template <typename OperatorType>
class OperatorKernel final : public Kernel {
 public:
  OperatorKernel(const Node& node, GpuDevice& device) : node_(node), op_(*node.as<OperatorType>()), device_(device) {}

  std::string_view name() const override { return node_.op_type; }
  Launch bind(const Operands& operands) const override { return bind_kernel(op_, device_, operands); }

 private:
  const Node& node_;
  const OperatorType& op_;
  GpuDevice& device_;
};

class GpuKernels final : public KernelLibrary {
 public:
  explicit GpuKernels(GpuDevice& device) : device_(device) {}

  Device* device() const override { return &device_; }

  std::unique_ptr<Kernel> select(const Node& node) override {
    return select_among<ElementChain, Product, Convolution, FusedAttention, LayerNormalization, Softmax, Reduce, Pool,
                        GlobalPool, Transpose, Slice, Split, Concat, Expand, BlockShuffle, ConstantOfShape, Range, Pad,
                        Tile, Resize, Gather, GatherElements, GatherND>(node);
  }

 private:
  template <typename First, typename... Rest>
  std::unique_ptr<Kernel> select_among(const Node& node) const {
    if (node.as<First>() != nullptr) return std::make_unique<OperatorKernel<First>>(node, device_);
    if constexpr (sizeof...(Rest) != 0) return select_among<Rest...>(node);
    return nullptr;
  }

  GpuDevice& device_;
};

}  // namespace

std::unique_ptr<KernelLibrary> create_kernel_library(GpuDevice& device) { return std::make_unique<GpuKernels>(device); }

}  // namespace turnout::gpu
