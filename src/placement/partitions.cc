#include "placement/partitions.h"

#include <algorithm>
#include <functional>
#include <queue>

namespace turnout {
namespace {

/// The positions of nodes whose inputs are all computed. The first in the graph's order comes out first.
using Ready = std::priority_queue<size_t, std::vector<size_t>, std::greater<>>;

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Assignment& assignment)
      : assignment_(assignment),
        nodes_(graph.nodes()),
        waiting_(nodes_.size(), 0),
        ready_(assignment.candidates().size() + 1) {
    // A graph's origins lie close together, though regions take those between them.
    if (nodes_.empty()) return;
    const auto [lowest, highest] = std::ranges::minmax(nodes_, {}, &Node::origin);
    first_origin_ = lowest->origin;
    positions_.resize(highest->origin - first_origin_ + 1);
    for (size_t i = 0; i < nodes_.size(); ++i) {
      positions_[nodes_[i]->origin - first_origin_] = i;
      for (const Edge* input : nodes_[i]->inputs())
        waiting_[i] += input != nullptr && input->producer() != nullptr ? 1 : 0;
      if (waiting_[i] == 0) queue_of(*nodes_[i]).push(i);
    }
  }

  std::vector<Partition> run() && {
    std::vector<Partition> partitions;
    while (true) {
      Ready* next = earliest();
      if (next == nullptr && shapes_.empty()) return partitions;
      Partition& partition = partitions.emplace_back();
      if (next != nullptr && next != &ready_.back()) partition.candidate = static_cast<int>(next - ready_.data());
      Ready declined;
      while (!shapes_.empty() || (next != nullptr && !next->empty())) {
        if (!shapes_.empty() && !assignment_.takes_shape_arithmetic(partition.candidate, *nodes_[shapes_.top()])) {
          declined.push(shapes_.top());
          shapes_.pop();
        } else {
          partition.nodes.push_back(take(shapes_.empty() ? *next : shapes_));
        }
      }
      shapes_.swap(declined);
      if (!shapes_.empty()) partitions.emplace_back();
      while (!shapes_.empty()) partitions.back().nodes.push_back(take(shapes_));
    }
  }

 private:
  Ready& queue_of(const Node& node) {
    const Decision* decision = assignment_.find(node);
    if (decision == nullptr) return shapes_;
    return node.regions.empty() ? ready_[decision->candidate] : ready_.back();
  }

  Ready* earliest() {
    Ready* first = nullptr;
    for (Ready& queue : ready_) {
      if (!queue.empty() && (first == nullptr || queue.top() < first->top())) first = &queue;
    }
    return first;
  }

  const Node* take(Ready& queue) {
    const Node* node = nodes_[queue.top()];
    queue.pop();
    for (const Edge* output : node->outputs()) {
      if (output == nullptr) continue;
      for (const Node* user : output->users()) {
        const size_t position = positions_[user->origin - first_origin_];
        if (--waiting_[position] == 0) queue_of(*user).push(position);
      }
    }
    return node;
  }

  const Assignment& assignment_;
  std::vector<Node*> nodes_;
  int first_origin_ = 0;
  std::vector<size_t> positions_;
  std::vector<size_t> waiting_;
  /// One for each candidate, then one for If and Loop.
  std::vector<Ready> ready_;
  Ready shapes_;
};

}  // namespace

std::vector<Partition> form_partitions(const Graph& graph, const Assignment& assignment) {
  return Scheduler(graph, assignment).run();
}

}  // namespace turnout
