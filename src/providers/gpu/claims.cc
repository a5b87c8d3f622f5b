#include "providers/gpu/claims.h"

#include <algorithm>
#include <typeindex>
#include <unordered_map>

#include "base/error.h"
#include "ops/control/control_flow.h"
#include "ops/math/cast.h"
#include "ops/math/comparison.h"
#include "ops/math/elementwise.h"
#include "ops/math/matmul.h"
#include "passes/decompose.h"
#include "providers/gpu/binders.h"
#include "providers/gpu/formulas.h"

namespace turnout::gpu {
namespace {

using Rule = std::string (*)(const Node& node);

std::string no_kernel(const Node& node) { return fmt::format("it has no kernel for {}", node.op_type); }

std::string no_kernel(const Node& node, std::string_view which) { return fmt::format("{} {}", no_kernel(node), which); }

std::string not_for_this_type(const Node& node) {
  return no_kernel(node, fmt::format("on {}", type_name(node.input(0)->fact.type)));
}

std::string always(const Node& /*node*/) { return {}; }

std::string on_reals(const Node& node) { return is_floating(node.input(0)->fact.type) ? "" : not_for_this_type(node); }

std::string with_formula(const Node& node) { return formula_of(node).empty() ? not_for_this_type(node) : ""; }

bool has_only_one_output(const Node& node) {
  return std::all_of(node.outputs().begin() + 1, node.outputs().end(),
                     [](const Edge* edge) { return edge == nullptr; });
}

std::string convolution(const Node& node) {
  const std::optional<Dims>& shape = node.input(node.input(1)->fact.shape ? 1 : 0)->fact.shape;
  return shape && shape->size() <= 5 ? "" : no_kernel(node, "unless it is known to be over at most three axes");
}

std::string pool(const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (op.kind == PoolKind::Lp) return no_kernel(node);
  if (!has_only_one_output(node)) return no_kernel(node, "with indices");
  return op.window.kernel.size() <= 3 ? on_reals(node) : no_kernel(node, "over more than three axes");
}

std::string global_pool(const Node& node) { return node.as<GlobalPool>()->kind == PoolKind::Lp ? no_kernel(node) : ""; }

std::string softmax(const Node& node) {
  return node.as<Softmax>()->kind == SoftmaxKind::Hardmax ? no_kernel(node) : "";
}

std::string reduction(const Node& node) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  return kind == ReduceKind::LogSum || kind == ReduceKind::LogSumExp ? no_kernel(node) : on_reals(node);
}

std::string layer_normalization(const Node& node) {
  return has_only_one_output(node) ? "" : no_kernel(node, "that also gives its statistics");
}

std::string split(const Node& node) {
  return std::ranges::count(node.outputs(), nullptr) == 0 ? "" : no_kernel(node, "with a part left out");
}

std::string pad(const Node& node) {
  const bool fits = node.input(2) == nullptr || node.input(2)->fact.type == node.input(0)->fact.type;
  return fits ? "" : no_kernel(node, "with a value of another type than the data's");
}

std::string resize(const Node& node) {
  const Sampling& sampling = node.as<Resize>()->sampling;
  if (sampling.coordinates == CoordinateMode::TfCropAndResize) return no_kernel(node, "with tf_crop_and_resize");
  return sampling.interpolation == Interpolation::Nearest ? "" : on_reals(node);
}

/// By the operator's class, since a chain of casts would take most of a large graph's placement.
Rule rule_for(const Operator& op) {
  static const std::unordered_map<std::type_index, Rule> rules = {
      {typeid(Unary), with_formula},
      {typeid(Binary), with_formula},
      {typeid(Compare), always},
      {typeid(IsNaN), always},
      {typeid(IsInf), always},
      {typeid(Where), always},
      {typeid(Clip), always},
      {typeid(Cast), always},
      {typeid(CastLike), always},
      {typeid(MatMul), on_reals},
      {typeid(Gemm), on_reals},
      {typeid(Conv), convolution},
      {typeid(ConvTranspose), convolution},
      {typeid(Pool), pool},
      {typeid(GlobalPool), global_pool},
      {typeid(Reduce), reduction},
      {typeid(Softmax), softmax},
      {typeid(LayerNormalization), layer_normalization},
      {typeid(Transpose), always},
      {typeid(Slice), always},
      {typeid(Split), split},
      {typeid(Concat), always},
      {typeid(Expand), always},
      {typeid(BlockShuffle), always},
      {typeid(ConstantOfShape), always},
      {typeid(Range), always},
      {typeid(Pad), pad},
      {typeid(Tile), always},
      {typeid(Resize), resize},
      {typeid(Gather), always},
      {typeid(GatherElements), always},
      {typeid(GatherND), always},
      // The host steers these, and their values stay where they are.
      {typeid(If), always},
      {typeid(Loop), always},
  };
  const auto entry = rules.find(typeid(op));
  return entry != rules.end() ? entry->second : nullptr;
}

bool is_stored(DataType type) {
  using enum DataType;
  return type == Float32 || type == Float16 || type == Int64 || type == Int32 || type == Int8 || type == UInt8 ||
         type == Bool;
}

std::string objection_to(const Edge* edge) {
  if (edge == nullptr) return {};
  const Fact& fact = edge->fact;
  if (!fact.is_tensor()) return "it holds tensors only, and no sequences or optional values";
  if (fact.type == DataType::Undefined) return "the types of its values are not known";
  if (!is_stored(fact.type)) return fmt::format("it has no kernels for {}", type_name(fact.type));
  if (fact.shape && fact.shape->size() > kMaxAxes) return fmt::format("its kernels take up to {} axes", kMaxAxes);
  return {};
}

std::string first_objection(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (std::string objection = gpu::objection_to(*node); !objection.empty()) return objection;
  }
  return {};
}

/// The node's op_type, with the types and ranks of its inputs.
std::string form_of(const Node& node) {
  std::string form = node.op_type;
  for (const Edge* input : node.inputs()) {
    const Fact none;
    const Fact& fact = input != nullptr ? input->fact : none;
    form += static_cast<char>(fact.type);
    form += static_cast<char>(fact.shape ? std::min<size_t>(fact.shape->size(), kMaxAxes + 1) : kMaxAxes + 2);
  }
  return form;
}

}  // namespace

std::string objection_to(const Node& node) {
  const Rule rule = node.op->traits().is_view ? always : rule_for(*node.op);
  if (rule == nullptr) return no_kernel(node);
  for (const auto* edges : {&node.inputs(), &node.outputs()}) {
    for (const Edge* edge : *edges) {
      if (std::string objection = objection_to(edge); !objection.empty()) return objection;
    }
  }
  return rule(node);
}

std::vector<Claim> claim_nodes(const Graph& graph) {
  // Building a decomposition costs as much as thirty claims, and a model repeats a few forms.
  std::unordered_map<std::string, std::string> objections_by_form;
  std::vector<Claim> claims;
  for (const Node* node : graph.nodes()) {
    std::string objection = node->is_shape_arithmetic ? "" : objection_to(*node);
    if (!objection.empty() && has_decomposition(*node)) {
      const auto [entry, is_new] = objections_by_form.try_emplace(form_of(*node));
      if (is_new) entry->second = first_objection(decomposition_of(*node));
      objection = entry->second;
    }
    claims.push_back({objection.empty(), std::move(objection)});
  }
  return claims;
}

}  // namespace turnout::gpu
