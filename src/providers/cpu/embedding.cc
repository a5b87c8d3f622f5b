#include <cstring>
#include <numeric>

#include "ops/common/checks.h"
#include "ops/quantized/gather_blocks.h"
#include "ops/tensor/gather.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {
namespace {

/// Most of a vocabulary is never asked for, so loading the table would cost time and memory for nothing.
bool is_table(const Edge* edge) {
  constexpr int64_t kMinElements = 1 << 18;
  return edge->is_constant() && edge->fact.data() == nullptr && edge->fact.has_rank(2) &&
         edge->fact.type != DataType::Bool && edge->fact.constant->size() >= kMinElements;
}

class EmbeddingKernel final : public Kernel {
 public:
  EmbeddingKernel(const Node& node, const Machine& machine) : op_(node.as<GatherBlockQuantized>()), machine_(machine) {
    for (const Edge* input : node.inputs())
      tables_.push_back(input != nullptr && tables_.size() != 1 ? input->fact.constant : nullptr);
  }

  std::string_view name() const override { return "embedding"; }
  bool reads_input(size_t index) const override { return index == 1; }

  Launch bind(const Operands& operands) const override {
    return {[this, operands](Tensor& /*scratch*/) {
      std::vector<int64_t> rows = to_integers(operands.input(1));
      for (int64_t& row : rows) row = normalize_index(row, tables_[0]->shape()[0]);
      op_ == nullptr ? copy_rows(*tables_[0], rows, operands.output()) : dequantize(std::move(rows), operands);
    }};
  }

 private:
  void copy_rows(const Constant& table, const std::vector<int64_t>& rows, Tensor& target) const {
    const size_t bytes = table.shape()[1] * element_size(table.type());
    machine_.pool->run_ranges(std::ssize(rows), 0.1 * static_cast<double>(bytes), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i)
        std::memcpy(target.data<std::byte>() + i * bytes, table.mapped() + rows[i] * bytes, bytes);
    });
  }

  /// A quantised table is mostly the output layer's too, which has packed it, so its pages must not pile up.
  static void copy_and_release(const Constant& table, const std::vector<int64_t>& rows, Tensor& target) {
    constexpr size_t kRowsAtOnce = 32;
    const size_t bytes = table.shape()[1] * element_size(table.type());
    for (size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
      table.read_in_place([&](const std::byte* elements) {
        for (size_t i = first; i < std::min(rows.size(), first + kRowsAtOnce); ++i)
          std::memcpy(target.data<std::byte>() + i * bytes, elements + rows[i] * bytes, bytes);
      });
    }
  }

  /// The operator itself does the work, on tables of just these rows.
  void dequantize(std::vector<int64_t> rows, const Operands& operands) const {
    std::vector<Tensor> chosen(tables_.size());
    std::vector<const Tensor*> inputs(tables_.size());
    for (size_t i = 0; i < tables_.size(); ++i) {
      if (tables_[i] == nullptr) continue;
      chosen[i] = Tensor(tables_[i]->type(), {std::ssize(rows), tables_[i]->shape()[1]});
      copy_and_release(*tables_[i], rows, chosen[i]);
      inputs[i] = &chosen[i];
    }
    std::iota(rows.begin(), rows.end(), 0);
    inputs[1] = &(chosen[1] = make_vector(rows));
    op_->evaluate({inputs, operands.outputs});
  }

  /// Null for a plain Gather.
  const GatherBlockQuantized* op_;
  const Machine& machine_;
  /// By input; null for the indices.
  std::vector<ConstantPtr> tables_;
};

}  // namespace

std::unique_ptr<Kernel> make_embedding_kernel(const Node& node, const Machine& machine) {
  const auto* plain = node.as<Gather>();
  const auto* blocks = node.as<GatherBlockQuantized>();
  if ((plain == nullptr && blocks == nullptr) || !is_table(node.input(0))) return nullptr;
  const auto has_all_rows = [&node](const Edge* edge) {
    return edge == nullptr || (edge->is_constant() && edge->fact.has_rank(2) &&
                               edge->fact.constant->shape()[0] == node.input(0)->fact.constant->shape()[0]);
  };
  const bool takes_rows = plain != nullptr ? plain->axis == 0
                                           : blocks->gather_axis == 0 &&
                                                 (blocks->quantize_axis == 1 || blocks->quantize_axis == -1) &&
                                                 has_all_rows(node.input(2)) && has_all_rows(node.input(3));
  return takes_rows ? std::make_unique<EmbeddingKernel>(node, machine) : nullptr;
}

}  // namespace turnout::cpu
