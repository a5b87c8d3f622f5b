#include "providers/cpu/halves.h"

#include "base/arithmetic.h"
#include "ops/math/cast.h"
#include "providers/cpu/narrow_product.h"

namespace turnout::cpu {
namespace {

class HalfDenseKernel final : public WeightedKernel {
 public:
  HalfDenseKernel(const Dense& op, const Machine& machine) : WeightedKernel(op, machine), op_(op) {}
  std::string_view name() const override { return "half dense"; }

 private:
  PanelLayout layout_of(const Shape& weights) const {
    return {machine().vector, weights[op_.transposed_weights ? 1 : 0], weights[op_.transposed_weights ? 0 : 1]};
  }

  int64_t packed_size(const Shape& weights) const override { return divide_up(layout_of(weights).size(), 2); }
  int shared_layout() const override { return op_.transposed_weights ? 4 : 3; }

  void pack(const float* source, const Shape& weights, float* target) const override {
    pack_narrow<uint16_t>(*machine().pool, layout_of(weights), source, op_.transposed_weights, target);
  }

  Product bind_product(const Shape& /*x*/, const Shape& weights, const Shape& y) const override {
    const PanelLayout layout = layout_of(weights);
    const int64_t depth = layout.depth();
    const int64_t rows = element_count(y) / layout.columns();
    return {[=, this](const Buffers& buffers, const Finish& finish) {
      const VectorKernels& vector = machine().vector;
      run_by_panels(machine(), layout, rows, depth, buffers.bias, buffers.y, finish, [&](const PanelPart& part) {
        const uint16_t* panel = reinterpret_cast<const uint16_t*>(buffers.weights) + layout.offset(part.panel);
        const float* x = buffers.x + part.first_row * depth;
        const int64_t width = layout.width_of(part.panel);
        if (rows > kMaxUnexpandedRows) {
          return multiply_expanded(vector, x, depth, part, {panel + depth * width, 2 * depth * width},
                                   thread_scratch(kMaxExpandedDepth * width),
                                   [&](int64_t first, int64_t count, float* target) {
                                     vector.widen(op_.weight_type, panel + first * width, count * width, target);
                                   });
        }
        for (int64_t row = 0; row < part.rows; ++row) {
          vector.multiply_half_row(
              {x + row * depth, panel, op_.weight_type, depth, part.columns, part.bias, part.y + row * part.y_stride});
        }
      });
    }};
  }

  const Dense& op_;
};

}  // namespace

std::unique_ptr<Kernel> make_half_dense_kernel(const Dense& op, const Node& node, const Machine& machine,
                                               WeightStore& weights) {
  return make_weighted_kernel<HalfDenseKernel>(op, node, machine, weights);
}

std::unique_ptr<Kernel> make_half_cast_kernel(const Node& node, const Machine& machine) {
  if (node.as<Cast>() == nullptr) return nullptr;
  const DataType from = node.input(0)->fact.type;
  const DataType to = node.as<Cast>()->to;
  const bool widens = is_half(from) && to == DataType::Float32;
  if (!widens && !(from == DataType::Float32 && is_half(to))) return nullptr;
  return std::make_unique<SimpleKernel>("half cast", [widens, &machine](const Operands& operands) -> Launch {
    return {[=, &machine](Tensor& /*scratch*/) {
      const Tensor& x = operands.input(0);
      Tensor& y = operands.output();
      machine.pool->run_ranges(x.size(), kStreamingCost, [&](int64_t begin, int64_t end) {
        widens ? load_floats(machine.vector, x, begin, end - begin, y.data<float>() + begin)
               : store_floats(machine.vector, x.data<float>() + begin, end - begin, y, begin);
      });
    }};
  });
}

}  // namespace turnout::cpu
