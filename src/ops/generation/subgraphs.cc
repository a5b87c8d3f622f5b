#include "ops/generation/subgraphs.h"

#include "base/error.h"
#include "ops/common/tracking.h"

namespace turnout {
namespace {

using Role = SearchSubgraphs::Role;

std::optional<int64_t> declared_size(const ValueInfo& value, size_t axis) {
  return value.shape && axis < value.shape->size() ? (*value.shape)[axis].size : std::nullopt;
}

/// Of the inputs that follow the pasts.
std::vector<Role> buffer_roles(size_t count) {
  std::vector roles = {Role::PastLength, Role::BeamWidth, Role::CacheIndirection};
  roles.resize(count);
  return roles;
}

Fact declared_fact(const ValueInfo& value) {
  Fact fact = Fact::of(value.element_type, std::nullopt);
  if (!value.shape) return fact;
  fact.shape.emplace();
  for (const Dimension& size : *value.shape) fact.shape->push_back(size.size ? Dim(*size.size) : Dim::fresh());
  return fact;
}

}  // namespace

SearchSubgraphs::SearchSubgraphs(NodeReader& node, int64_t default_model_type) {
  const int64_t model_type = node.integer("model_type", default_model_type);
  require(model_type >= 0 && model_type <= 2, ErrorCode::InvalidGraph, "model_type must be 0, 1 or 2, but is {}",
          model_type);
  family = static_cast<Family>(model_type);
  signatures.push_back(node.take_region("decoder"));
  require(signatures[0].outputs.size() > 1 && !signatures[0].inputs.empty(), ErrorCode::InvalidGraph,
          "the decoder must take tokens, and give logits and its present state");
  family == Family::Gpt ? read_gpt(node) : read_encoder_decoder(node);
  for (size_t region = 0; region < signatures.size(); ++region) {
    for (const ValueInfo& input : signatures[region].inputs) {
      const bool is_number = is_floating(input.element_type) || is_integer(input.element_type);
      require(is_number && !input.is_sequence && !input.is_optional && input.key_type == DataType::Undefined,
              ErrorCode::InvalidGraph, "the {}'s input '{}' must be declared as a tensor of numbers", name_of(region),
              input.name);
    }
  }
  vocabulary = node.integer("vocab_size", -1);
  if (vocabulary <= 0) vocabulary = declared_size(signatures[0].outputs[0], 2).value_or(0);
  require(vocabulary >= 2 && vocabulary <= INT32_MAX, ErrorCode::InvalidGraph,
          "vocab_size or the shape of the decoder's logits must give a vocabulary of at least two tokens");
}

void SearchSubgraphs::read_gpt(NodeReader& node) {
  const size_t inputs = signatures[0].inputs.size();
  const size_t layers = signatures[0].outputs.size() - 1;
  require(inputs >= 3 + layers && inputs <= 6 + layers, ErrorCode::InvalidGraph,
          "the decoder has {} inputs, but needs tokens, positions, a mask and a past for each of its {} presents",
          inputs, layers);
  roles = {Role::Tokens, Role::Positions, Role::Mask};
  roles.insert(roles.end(), layers, Role::Past);
  for (const Role role : buffer_roles(inputs - roles.size())) roles.push_back(role);
  if (!node.has("init_decoder")) return;
  const RegionSignature& first = signatures.emplace_back(node.take_region("init_decoder"));
  require(first.inputs.size() >= 3 + layers && first.inputs.size() <= inputs && first.outputs.size() == 1 + layers,
          ErrorCode::InvalidGraph, "the init_decoder must have the inputs and outputs of the decoder");
}

void SearchSubgraphs::read_encoder_decoder(NodeReader& node) {
  const RegionSignature& encoder = signatures.emplace_back(node.take_region("encoder"));
  const RegionSignature& decoder = signatures[0];
  roles = {Role::Tokens};
  const auto take_if_named = [&](std::string_view name, Role role) {
    if (roles.size() < decoder.inputs.size() && decoder.inputs[roles.size()].name == name) roles.push_back(role);
  };
  if (family == Family::T5) {
    take_if_named("encoder_input_ids", Role::EncoderTokens);
    take_if_named("encoder_attention_mask", Role::Mask);
  }
  take_if_named("encoder_hidden_states", Role::HiddenStates);
  const size_t rest = decoder.inputs.size() - roles.size();
  const size_t pasts = rest / 4 * 2;
  require(pasts > 0 && decoder.outputs.size() > pasts, ErrorCode::InvalidGraph,
          "the decoder must take four pasts for each layer and give two presents, but has {} inputs and {} outputs",
          decoder.inputs.size(), decoder.outputs.size());
  roles.insert(roles.end(), pasts, Role::Past);
  roles.insert(roles.end(), pasts, Role::CrossPast);
  for (const Role role : buffer_roles(rest % 4)) roles.push_back(role);
  takes_sequence = declared_size(decoder.inputs[0], 1) != 1;

  encoder_gives_logits = encoder.outputs.size() != pasts || count(Role::HiddenStates) != 0;
  require(!encoder_gives_logits || encoder.outputs.size() == 2 + 2 * pasts, ErrorCode::InvalidGraph,
          "for this decoder the encoder must have {} outputs, but has {}", 2 + 2 * pasts, encoder.outputs.size());
  const size_t inputs = (family == Family::T5 ? 2 : 1) + (encoder_gives_logits ? 1 : 0);
  require(encoder.inputs.size() == inputs, ErrorCode::InvalidGraph, "the encoder must have {} inputs, but has {}",
          inputs, encoder.inputs.size());
}

const char* SearchSubgraphs::name_of(size_t region) const {
  return region != kFirstStep ? "decoder" : family == Family::Gpt ? "init_decoder" : "encoder";
}

void SearchSubgraphs::infer(const Inference& node) const {
  for (size_t index = 0; index < signatures.size(); ++index) {
    const Graph& region = *node.node().regions[index];
    auto input = region.inputs().begin();
    for (const ValueInfo& declared : signatures[index].inputs) (*input++)->fact = declared_fact(declared);
    for (size_t i = node.input_count() - node.node().capture_count; i < node.input_count(); ++i)
      (*input++)->fact = without_constant(node.input(i));
    infer_graph(region, OnInvalidNode::Throw);
    for (const Edge* output : region.outputs()) {
      require(output->fact.is_tensor() && is_floating(output->fact.type), ErrorCode::InvalidGraph,
              "the {}'s output '{}' must be a tensor of floats", name_of(index), output->name);
    }
  }
}

}  // namespace turnout
