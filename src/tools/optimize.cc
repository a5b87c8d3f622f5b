#include "tools/optimize.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/atomic_file.h"
#include "base/spelling.h"
#include "compile/placed_model.h"
#include "compile/signature.h"
#include "config/settings.h"
#include "onnx/writer.h"
#include "ops/graph_builder.h"
#include "ops/registry.h"
#include "passes/narrow_weights.h"
#include "passes/portable_fusion.h"

namespace turnout {
namespace {

// Protobuf's limit is 2 GiB, and the nodes need some of it.
constexpr int64_t kMaxInlineBytes = 2'000'000'000;

void gather_constants(const Graph& graph, std::set<const Constant*>& constants) {
  for (const Node* node : graph.nodes()) {
    for (const Edge* input : node->inputs()) {
      if (input != nullptr && input->is_constant()) constants.insert(input->fact.constant.get());
    }
    for (const auto& region : node->regions) gather_constants(*region, constants);
  }
}

int64_t weight_bytes(const Model& model) {
  std::set<const Constant*> constants;
  gather_constants(model.graph, constants);
  for (const ConstantPtr& constant : model.defaults) constants.insert(constant.get());
  int64_t bytes = 0;
  for (const Constant* constant : constants)
    bytes += constant->size() * static_cast<int64_t>(element_size(constant->type()));
  return bytes;
}

void count_operators(const Graph& graph, std::map<std::string, int64_t>& counts) {
  for (const Node* node : graph.nodes()) {
    ++counts[node->op_type];
    for (const auto& region : node->regions) count_operators(*region, counts);
  }
}

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

/// The source would still load from a data file that had been replaced, and give wrong results.
void require_unused_by(const Model& source, const std::filesystem::path& target) {
  const auto is_target = [&target](const std::filesystem::path& path) { return is_same_file(path, target); };
  require(!is_target(source.file) && std::ranges::none_of(source.data_files, is_target), ErrorCode::InvalidArgument,
          "'{}' is part of the model that is being optimised, so it cannot be written over", target.string());
}

/// Folding a view of weights that another node reads, as of a tied embedding, would write them twice.
bool shares_weights(const Node& node) {
  constexpr int64_t kMinElements = 1024;
  const Edge* source = node.input(0);
  return (node.op->traits().is_view || node.op_type == "Transpose") && source->is_constant() &&
         source->fact.constant->size() > kMinElements && source->sole_user() == nullptr;
}

/// Runtimes have kernels for fused operators, and could not find them again in their parts.
bool is_worth_keeping(const Node& node) {
  if (node.as<FunctionOp>() == nullptr) return only_presents_weights(node) || shares_weights(node);
  constexpr std::string_view kStandard[] = {"Attention", "RotaryEmbedding", "SimplifiedLayerNormalization"};
  return node.regions.empty() &&
         (node.spelling->domain == kMicrosoftDomain || std::ranges::count(kStandard, node.op_type) != 0);
}

OptimizeReport write_as(const Model& source, const std::filesystem::path& output, const SessionOptions& options,
                        const OptimizeOptions& how, bool fuses, int64_t opset) {
  Model model = {prepare_graph(source, Defaults::Replaceable, options, is_worth_keeping),
                 {},
                 source.inputs,
                 source.overridable_initializers,
                 source.defaults,
                 source.outputs,
                 source.metadata};
  if (fuses) fuse_into_standard_operators(model.graph);
  if (how.half_weights) halve_weights(model.graph);
  OptimizeReport report;
  for (const Origin& origin : source.origins) ++report.before[origin.op_type];
  count_operators(model.graph, report.after);

  const bool replaces_source = is_same_file(source.file, output);
  if (!replaces_source) require_unused_by(source, output);
  AtomicFile file(output);
  std::optional<AtomicFile> data;
  WriteOptions writing = {.newest_opset = opset};
  const std::string data_name = !how.data_file.empty() ? how.data_file : output.filename().string() + ".data";
  if (!how.data_file.empty() || weight_bytes(model) > kMaxInlineBytes) {
    report.data_file = output.parent_path() / data_name;
    require(report.data_file.filename() == data_name && report.data_file != output, ErrorCode::InvalidArgument,
            "The data file must be a plain name other than the model's, but is '{}'", data_name);
    if (!replaces_source) require_unused_by(source, report.data_file);
    data.emplace(report.data_file);
    writing.store_externally = [&](std::string_view bytes) {
      // Readers map each tensor, which needs a page's alignment.
      data->append(std::string(round_up(data->size(), 4096) - data->size(), '\0'));
      ExternalPlace place = {data_name, data->size()};
      data->append(bytes);
      return place;
    };
  }
  file.append(write_model(std::move(model), writing));
  file.flush();
  if (data) {
    data->flush();
    data->publish();
  }
  file.publish();
  return report;
}

}  // namespace

void require_onnx_format(const std::filesystem::path& output, const SessionOptions& options) {
  const std::string format = config_entry(options, kOptimizedFormat);
  require(format.empty() || to_lower(format) == "onnx", ErrorCode::NotImplemented,
          "{} is '{}', but Turnout saves only ONNX, and not onnxruntime's .ort format: remove that entry",
          kOptimizedFormat, format);
  require(!to_lower(output.filename().string()).ends_with(".ort"), ErrorCode::NotImplemented,
          "'{}' asks for onnxruntime's .ort format, but Turnout saves only ONNX: end the name in .onnx",
          output.string());
}

OptimizeReport write_optimized(const Model& model, const std::filesystem::path& output, const SessionOptions& options,
                               const OptimizeOptions& how) {
  // The older the opset, the more runtimes read it.
  for (const int64_t opset : {int64_t{21}, int64_t{25}, kNewestOpset}) {
    try {
      return write_as(model, output, options, how, options.optimization == OptimizationLevel::All, opset);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::NotImplemented) throw;
    }
  }
  // Fused operators need a newer opset than the file's, which some old node may have no form in.
  return write_as(model, output, options, how, false, kNewestOpset);
}

OptimizeReport optimize(const std::filesystem::path& path, const std::filesystem::path& output,
                        const SessionOptions& options, const OptimizeOptions& how) {
  require_onnx_format(output, options);
  Model model = read_model(path, outside_data(options));
  require_known_dimensions(model.inputs, options.dimensions);
  const SessionOptions applied = apply_options(options, model);
  return write_optimized(model, output, applied, how);
}

}  // namespace turnout
