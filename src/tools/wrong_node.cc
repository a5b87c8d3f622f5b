#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/os/mapped_file.h"
#include "compile/placed_model.h"
#include "compile/signature.h"
#include "config/settings.h"
#include "engine/kernel.h"
#include "onnx/writer.h"
#include "ops/inference.h"
#include "ops/spelling.h"
#include "providers/engine_program.h"
#include "turnout/tools.h"

namespace turnout {
namespace {

/// The node if it is random, or else the random nodes of its regions.
std::vector<const Node*> random_nodes_of(const Node& node) {
  if (node.op->traits().is_random) return {&node};
  std::vector<const Node*> found;
  for (const auto& region : node.regions) {
    for (const Node* inner : region->nodes()) std::ranges::copy(random_nodes_of(*inner), std::back_inserter(found));
  }
  return found;
}

/// A model's graph with the right value of every edge, from which parts are cut and run.
class Dissection {
 public:
  Dissection(Model model, SessionOptions options, const std::vector<Input>& inputs, std::optional<double> tolerance)
      : model_(std::move(model)), options_(std::move(options)), tolerance_(tolerance) {
    std::vector<Value> values = arrange_inputs(inputs, model_.inputs, {});
    fix_shapes(model_.inputs, inputs);
    // Merged nodes would hide each other.
    graph_ = prepare_graph(model_, Defaults::Fixed, {.pins = {{}}, .optimization = OptimizationLevel::Basic});
    nodes_ = graph_.nodes();
    for (size_t i = 0; i < values.size(); ++i) values_[graph_.inputs()[i]] = values[i];
    compute_all(std::move(values));

    options_.pins.clear();
    options_.dimensions.clear();
    options_.log_level = LogLevel::Fatal;
    if (!options_.providers.empty()) options_.providers.push_back({"cpu"});
  }

  std::optional<WrongNode> first_wrong_alone() const {
    for (const Node* node : nodes_) {
      if (std::optional<WrongNode> wrong = run_part({node})) return wrong;
    }
    return std::nullopt;
  }

  /// A fault of a fusion or a layout needs several nodes. This looks for the shortest run of them that shows it.
  std::optional<WrongNode> first_wrong_in_company() const {
    const auto run = [this](size_t begin, size_t end) {
      return run_part({nodes_.data() + begin, nodes_.data() + end});
    };
    std::optional<WrongNode> wrong = nodes_.empty() ? std::nullopt : run(0, nodes_.size());
    size_t end = nodes_.size();
    for (size_t right = 0; wrong && right + 1 < end;) {
      const size_t middle = (right + end) / 2;
      std::optional<WrongNode> found = run(0, middle);
      (found ? end : right) = middle;
      if (found) wrong = std::move(found);
    }
    for (size_t length = 2; wrong && length < end; length *= 2) {
      if (std::optional<WrongNode> found = run(end - length, end)) return found;
    }
    return wrong;
  }

 private:
  void compute_all(std::vector<Value> inputs) {
    Graph everything = graph_.clone();
    std::vector<const Edge*> edges(graph_.outputs().begin(), graph_.outputs().end());
    const std::vector<Node*> copies = everything.nodes();
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (size_t output = 0; output < nodes_[i]->outputs().size(); ++output) {
        if (nodes_[i]->output(output) == nullptr) continue;
        edges.push_back(nodes_[i]->output(output));
        everything.add_output(copies[i]->output(output));
      }
    }
    const auto program = compile_with_engine(std::move(everything), std::make_unique<KernelLibrary>());
    std::vector<Value> results = program->instantiate()->run(std::move(inputs), nullptr);
    for (size_t i = 0; i < edges.size(); ++i) values_[edges[i]] = std::move(results[i]);
  }

  Fact fact_of(const Edge& edge) const {
    const Value& value = values_.at(&edge);
    return value.is_tensor() ? Fact::of(value.tensor().type(), to_dims(value.tensor().shape())) : edge.fact;
  }

  /// Its outputs are what the nodes give to others. `producers` gets the node behind each.
  Graph cut_out(const std::vector<const Node*>& part, WrongNode& sample, std::vector<const Node*>& producers) const {
    const std::unordered_set<const Node*> members(part.begin(), part.end());
    Graph graph;
    std::unordered_map<const Edge*, Edge*> copies = {{nullptr, nullptr}};
    for (const Node* node : part) {
      std::vector<Edge*> inputs;
      for (const Edge* input : node->inputs()) {
        const auto [entry, is_new] = copies.try_emplace(input);
        if (is_new && input->is_constant()) {
          entry->second = graph.add_edge(input->name, input->fact);
        } else if (is_new && node->op->traits().is_shape_input(inputs.size())) {
          entry->second = graph.add_constant(values_.at(input).tensor(), input->name);
        } else if (is_new) {
          sample.inputs.push_back({written_input_name(sample.inputs.size()), values_.at(input)});
          entry->second = graph.add_input(input->name, fact_of(*input));
        }
        inputs.push_back(entry->second);
      }
      std::vector<Edge*> outputs;
      for (const Edge* output : node->outputs()) {
        outputs.push_back(copies[output] =
                              output != nullptr ? graph.add_edge(output->name, fact_of(*output)) : nullptr);
        const auto is_member = [&](const Node* user) { return members.contains(user); };
        if (output == nullptr || (!output->is_graph_output() && std::ranges::all_of(output->users(), is_member)))
          continue;
        graph.add_output(outputs.back());
        sample.expected.push_back({{}, values_.at(output)});
        producers.push_back(node);
      }
      Node* copy = graph.add_node(node->op_type, node->op, std::move(inputs), std::move(outputs));
      copy->name = node->name;
      copy->spelling = node->spelling;
      copy->capture_count = node->capture_count;
      for (const auto& region : node->regions) copy->regions.push_back(std::make_unique<Graph>(region->clone()));
    }
    return graph;
  }

  std::optional<WrongNode> run_part(const std::vector<const Node*>& part) const {
    if (std::ranges::any_of(part, [](const Node* node) { return !random_nodes_of(*node).empty(); }))
      return std::nullopt;
    WrongNode sample = {.is_wrong_alone = part.size() == 1};
    std::vector<const Node*> producers;
    sample.model = write_graph(cut_out(part, sample, producers));
    const Session session = Session::from_bytes(std::as_bytes(std::span(sample.model)), options_);
    const std::vector<Value> results = session.run(sample.inputs);
    for (size_t i = 0; i < results.size(); ++i) sample.expected[i].name = session.outputs()[i].name;
    for (size_t i = 0; i < results.size(); ++i) {
      sample.difference = difference_between(results[i], sample.expected[i].value);
      if (sample.difference.is_within(tolerance_)) continue;
      const Origin& origin = model_.origins[producers[i]->origin];
      sample.name = origin.name;
      sample.op_type = origin.op_type;
      return sample;
    }
    return std::nullopt;
  }

  Model model_;
  SessionOptions options_;
  std::optional<double> tolerance_;
  Graph graph_;
  std::vector<Node*> nodes_;
  std::unordered_map<const Edge*, Value> values_;
};

}  // namespace

std::optional<WrongNode> find_wrong_node(const std::filesystem::path& path, const SessionOptions& options,
                                         const std::vector<Input>& inputs, std::optional<double> tolerance) {
  Model model = read_model(path, outside_data(options));
  SessionOptions applied = apply_options(options, model);
  const Dissection dissection(std::move(model), std::move(applied), inputs, tolerance);
  std::optional<WrongNode> wrong = dissection.first_wrong_alone();
  return wrong ? wrong : dissection.first_wrong_in_company();
}

std::map<std::string, std::vector<std::string>> random_outputs(const std::filesystem::path& path,
                                                               const SessionOptions& options) {
  Model model = read_model(path, outside_data(options));
  const SessionOptions applied = apply_options(options, model);
  const Graph graph = prepare_graph(model, Defaults::Fixed, applied);
  std::unordered_map<const Edge*, std::set<int>> sources;
  for (const Node* node : graph.nodes()) {
    std::set<int> rows;
    for (const Node* random : random_nodes_of(*node)) {
      if (!random->spelling->attributes.contains("seed")) rows.insert(random->origin);
    }
    for (const Edge* input : node->inputs()) rows.insert(sources[input].begin(), sources[input].end());
    for (const Edge* output : node->outputs()) {
      if (output != nullptr) sources[output] = rows;
    }
  }
  std::map<std::string, std::vector<std::string>> outputs;
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    for (const int row : sources[graph.outputs()[i]]) {
      outputs[model.outputs[i].name].push_back(model.origins[row].op_type + " '" + model.origins[row].name + "'");
    }
  }
  return outputs;
}

Tensor read_tensor_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size());
  try {
    return TensorReader(file, {}).read(bytes)->load().clone();
  } catch (const Error& error) {
    throw Error(error.code(), "'" + path.string() + "' does not hold a tensor: " + error.what());
  }
}

}  // namespace turnout
