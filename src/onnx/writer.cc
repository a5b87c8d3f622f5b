#include "onnx/writer.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "onnx/encoding.h"
#include "onnx/opset_conversion.h"
#include "ops/control/control_flow.h"
#include "ops/generation/search.h"

namespace turnout {
namespace {

using protozero::pbf_writer;

ValueInfo declaration_of(const Fact& fact, std::string name = {}) {
  ValueInfo info = {.name = std::move(name),
                    .element_type = fact.type,
                    .is_sequence = fact.is_sequence,
                    .is_optional = fact.is_optional};
  if (!fact.shape) return info;
  info.shape.emplace();
  for (const Dim& size : *fact.shape)
    info.shape->push_back(size.is_constant() ? Dimension{size.value(), {}} : Dimension());
  return info;
}

/// The opset of each domain but the default one.
void gather_domains(const Graph& graph, std::map<std::string, int64_t>& opsets) {
  for (const Node* node : graph.nodes()) {
    for (const auto& region : node->regions) gather_domains(*region, opsets);
    const Spelling& spelling = *node->spelling;
    if (spelling.domain.empty() || opsets.try_emplace(spelling.domain, spelling.opset).first->second == spelling.opset)
      continue;
    refuse_to_write(*node, fmt::format("other nodes have another opset of {}", spelling.domain));
  }
}

int64_t ir_version_for(int64_t opset) {
  constexpr std::pair<int64_t, int64_t> kFirstOpsets[] = {{28, 14}, {25, 13}, {24, 12}, {23, 11}, {21, 10}, {19, 9}};
  for (const auto& [first, version] : kFirstOpsets) {
    if (opset >= first) return version;
  }
  return 8;
}

class GraphWriter {
 public:
  GraphWriter(int64_t opset, const WriteOptions& options) : opset_(opset), tensors_(options) {}

  void write_main(pbf_writer& out, const Model& model) {
    const Graph& graph = model.graph;
    std::vector<ValueInfo> inputs = model.inputs;
    inputs.insert(inputs.end(), model.overridable_initializers.begin(), model.overridable_initializers.end());
    require(inputs.size() == graph.inputs().size() && model.outputs.size() == graph.outputs().size() &&
                model.defaults.size() == model.overridable_initializers.size(),
            ErrorCode::InvalidArgument, "The model declares other inputs or outputs than its graph has");
    for (size_t i = 0; i < inputs.size(); ++i) {
      values_.insert(names_[graph.inputs()[i]] = inputs[i].name);
      out.add_message(field::kGraphInput, encode_value(inputs[i]));
    }
    for (size_t i = 0; i < model.defaults.size(); ++i)
      tensors_.write(out, field::kGraphInitializer, model.overridable_initializers[i].name, *model.defaults[i]);
    std::vector<ValueInfo> outputs = model.outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      values_.insert(outputs[i].name);
      const ValueInfo inferred = declaration_of(graph.outputs()[i]->fact, outputs[i].name);
      if (outputs[i].element_type == DataType::Undefined) outputs[i] = inferred;
      if (!outputs[i].shape) outputs[i].shape = inferred.shape;
    }
    write_body(out, graph, model.metadata.graph_name.empty() ? "main" : model.metadata.graph_name, outputs);
    if (!model.metadata.graph_description.empty())
      out.add_string(field::kGraphDescription, model.metadata.graph_description);
  }

 private:
  /// A region sees the names round it, so each is unique in the whole model.
  static std::string unique(std::unordered_set<std::string>& taken, const std::string& wanted) {
    std::string name = wanted.empty() ? "value" : wanted;
    while (!taken.insert(name).second) name = fmt::format("{}_{}", name, taken.size());
    return name;
  }

  std::string name_of(const Edge* edge) {
    if (edge == nullptr) return {};
    const auto [entry, is_new] = names_.try_emplace(edge);
    if (is_new) entry->second = unique(values_, edge->name);
    return entry->second;
  }

  std::string read(pbf_writer& out, const Edge* edge) {
    if (edge != nullptr && edge->is_constant() && !names_.contains(edge))
      tensors_.write(out, field::kGraphInitializer, name_of(edge), *edge->fact.constant);
    return name_of(edge);
  }

  void write_body(pbf_writer& out, const Graph& graph, const std::string& name, const std::vector<ValueInfo>& outputs) {
    out.add_string(field::kGraphName, name);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (graph.outputs()[i]->producer() != nullptr) names_.try_emplace(graph.outputs()[i], outputs[i].name);
    }
    for (const Node* node : graph.nodes()) write_node(out, *node);
    std::unordered_set<std::string> given;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string source = read(out, graph.outputs()[i]);
      if (given.insert(outputs[i].name).second && source != outputs[i].name) {
        pbf_writer copy(out, field::kGraphNode);
        copy.add_string(field::kNodeInput, source);
        copy.add_string(field::kNodeOutput, outputs[i].name);
        copy.add_string(field::kNodeType, "Identity");
      }
      out.add_message(field::kGraphOutput, encode_value(outputs[i]));
    }
  }

  void write_node(pbf_writer& graph, const Node& node) {
    const SpeltNode spelt = spell(node, opset_);
    std::vector<std::string> inputs;
    inputs.reserve(spelt.inputs.size());
    for (const Edge* input : spelt.inputs) inputs.push_back(read(graph, input));
    std::vector<std::string> captures;
    for (const Edge* capture : std::span(node.inputs()).last(node.capture_count))
      captures.push_back(read(graph, capture));

    pbf_writer out(graph, field::kGraphNode);
    for (const std::string& input : inputs) out.add_string(field::kNodeInput, input);
    for (const Edge* output : node.outputs()) out.add_string(field::kNodeOutput, name_of(output));
    if (!node.name.empty()) out.add_string(field::kNodeName, unique(nodes_, node.name));
    out.add_string(field::kNodeType, spelt.op_type);
    if (!node.spelling->domain.empty()) out.add_string(field::kNodeDomain, node.spelling->domain);
    for (const auto& [name, value] : spelt.attributes) write_attribute(out, name, value, tensors_);
    for (size_t i = 0; i < node.regions.size(); ++i) {
      const auto* search = node.as<Search>();
      const char* name = search != nullptr            ? search->subgraphs.name_of(i)
                         : node.as<Loop>() != nullptr ? "body"
                         : i == 0                     ? "then_branch"
                                                      : "else_branch";
      pbf_writer attribute(out, field::kNodeAttribute);
      attribute.add_string(field::kAttributeName, name);
      attribute.add_int32(field::kAttributeKind, proto::Attribute::kGraph);
      pbf_writer body(attribute, field::kAttributeGraph);
      const Graph& region = *node.regions[i];
      for (size_t c = 0; c < captures.size(); ++c)
        names_[region.inputs()[region.inputs().size() - captures.size() + c]] = captures[c];
      if (search != nullptr) {
        write_declared_region(body, region, name, search->subgraphs.signatures[i]);
      } else {
        write_region(body, region, name, node.as<Loop>(), captures.size());
      }
    }
  }

  /// A search knows the inputs and outputs of its subgraphs by their names and their declared shapes.
  void write_declared_region(pbf_writer& out, const Graph& region, const std::string& name,
                             const RegionSignature& signature) {
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      values_.insert(names_[region.inputs()[i]] = signature.inputs[i].name);
      out.add_message(field::kGraphInput, encode_value(signature.inputs[i]));
    }
    for (const ValueInfo& output : signature.outputs) values_.insert(output.name);
    write_body(out, region, name, signature.outputs);
  }

  void write_region(pbf_writer& out, const Graph& region, const std::string& name, const Loop* loop,
                    size_t capture_count) {
    const size_t own = region.inputs().size() - capture_count;
    for (const Edge* input : std::span(region.inputs()).first(own))
      out.add_message(field::kGraphInput, encode_value(declaration_of(input->fact, name_of(input))));
    std::vector<ValueInfo> outputs;
    for (const Edge* output : region.outputs())
      outputs.push_back(declaration_of(output->fact, unique(values_, output->name)));
    // What a loop gives after no iteration follows from these declarations.
    for (size_t i = 0; loop != nullptr && i < loop->stacked.size(); ++i)
      outputs[1 + loop->carried_count + i].shape = loop->stacked[i].shape;
    write_body(out, region, name, outputs);
  }

  int64_t opset_;
  TensorWriter tensors_;
  std::unordered_map<const Edge*, std::string> names_;
  std::unordered_set<std::string> values_;
  std::unordered_set<std::string> nodes_;
};

void write_metadata(pbf_writer& out, const ModelMetadata& metadata) {
  out.add_string(field::kModelProducer, metadata.producer_name.empty() ? "turnout" : metadata.producer_name);
  if (!metadata.domain.empty()) out.add_string(field::kModelDomain, metadata.domain);
  if (!metadata.description.empty()) out.add_string(field::kModelDescription, metadata.description);
  out.add_int64(field::kModelVersion, metadata.version);
  for (const auto& [key, value] : metadata.custom) out.add_message(field::kModelProperty, encode_entry(key, value));
}

}  // namespace

std::string write_model(Model model, const WriteOptions& options) {
  const int64_t opset = choose_opset(model.graph, options.newest_opset, options.keeps_older_opset);
  expand_for_opset(model.graph, opset);
  std::map<std::string, int64_t> opsets = {{"", opset}};
  gather_domains(model.graph, opsets);

  std::string bytes;
  pbf_writer out(bytes);
  out.add_int64(field::kModelIrVersion, ir_version_for(opset));
  write_metadata(out, model.metadata);
  {
    pbf_writer graph(out, field::kModelGraph);
    GraphWriter(opset, options).write_main(graph, model);
  }
  for (const auto& [domain, version] : opsets) {
    pbf_writer import(out, field::kModelOpset);
    import.add_string(field::kOpsetDomain, domain);
    import.add_int64(field::kOpsetVersion, version);
  }
  return bytes;
}

std::string write_graph(Graph graph, const WriteOptions& options) {
  Model model;
  for (const Edge* input : graph.inputs())
    model.inputs.push_back(declaration_of(input->fact, written_input_name(model.inputs.size())));
  for (const Edge* output : graph.outputs())
    model.outputs.push_back(declaration_of(output->fact, fmt::format("output_{}", model.outputs.size())));
  model.graph = std::move(graph);
  return write_model(std::move(model), options);
}

std::string written_input_name(size_t position) { return fmt::format("input_{}", position); }

}  // namespace turnout
