#include <cmath>

#include "providers/gpu/binders.h"
#include "providers/gpu/gpu_provider.h"

namespace turnout::gpu {
namespace {

template <typename T, typename... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

/// For Launch::work, which only has to be right within a small factor.
template <typename OperatorType>
double queued_work(const Operands& operands) {
  constexpr double kPerLaunch = 1e5;
  constexpr double kPerElement = 32;
  double elements = 0;
  for (const Tensor* output : operands.outputs) elements += output != nullptr ? static_cast<double>(output->size()) : 0;
  const auto input_size = [&operands](size_t index) { return static_cast<double>(operands.input(index).size()); };
  double work = kPerLaunch + kPerElement * elements;
  if (kIsOneOf<OperatorType, Reduce, Pool, GlobalPool>) work += kPerElement * input_size(0);
  // Each of a product's three sizes is in two of its three matrices.
  if (kIsOneOf<OperatorType, Product, Convolution, FusedAttention>)
    work += std::sqrt(input_size(0) * input_size(1) * elements);
  return work;
}

/// Weights are used as the file lays them out, so a kernel is only a way to bind.
template <typename OperatorType>
class OperatorKernel final : public Kernel {
 public:
  OperatorKernel(const Node& node, GpuDevice& device) : node_(node), op_(*node.as<OperatorType>()), device_(device) {}

  std::string_view name() const override { return node_.op_type; }
  Launch bind(const Operands& operands) const override {
    Launch launch = bind_kernel(op_, device_, operands);
    launch.work = queued_work<OperatorType>(operands);
    return launch;
  }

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
