#include "onnx/scope.h"

#include "base/error.h"

namespace turnout {

size_t Captures::position_of(Edge* edge) {
  const auto [entry, is_new] = positions_.try_emplace(edge, edges_.size());
  if (is_new) edges_.push_back(edge);
  return entry->second;
}

void Scope::define(const std::string& name, Edge* edge) {
  require(!name.empty(), ErrorCode::InvalidGraph, "an input or an initializer has no name");
  require(edges_.emplace(name, edge).second, ErrorCode::InvalidGraph, "the name '{}' is defined twice", name);
}

Edge* Scope::find(const std::string& name) {
  if (name.empty()) return nullptr;
  if (const auto entry = edges_.find(name); entry != edges_.end()) return entry->second;
  if (outer_ == nullptr) {
    fail(ErrorCode::InvalidGraph, "'{}' is used, but is not an input, an initializer or the output of a node", name);
  }
  Edge* outside = outer_->find(name);
  if (outside == nullptr) return nullptr;
  const size_t position = captures_->position_of(outside);
  add_capture_inputs();
  return capture_inputs_[position];
}

void Scope::add_capture_inputs() {
  while (capture_inputs_.size() < captures_->edges().size()) {
    capture_inputs_.push_back(graph_.add_input(captures_->edges()[capture_inputs_.size()]->name, {}));
  }
}

}  // namespace turnout
