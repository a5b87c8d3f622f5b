#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "placement/messages.h"
#include "placement/report.h"

namespace turnout {
namespace {

// With these the summary stays within about thirty lines.
constexpr size_t kMaxFallbacks = 10;
constexpr size_t kMaxCopies = 6;

/// A file's names may hold line breaks and a terminal's escape codes.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text;
}

std::string label_of(const Placement& placement, const PlacedNode& node) {
  const size_t index = provider_index(placement, node);
  return node.role == NodeRole::Compute && index < placement.providers.size() ? placement.providers[index].label
                                                                              : "host";
}

std::string providers_section(const Placement& placement, double total_work) {
  size_t width = 8;
  for (const ListedProvider& provider : placement.providers) width = std::max(width, provider.label.size());
  std::string text = fmt::format("{:{}}  {:>6}  {:>8}  {}\n", "Provider", width, "nodes", "work", "device");
  for (size_t index = 0; index < placement.providers.size(); ++index) {
    const ListedProvider& provider = placement.providers[index];
    const auto count = std::ranges::count_if(placement.nodes, [&](const PlacedNode& node) {
      return node.role == NodeRole::Compute && provider_index(placement, node) == index;
    });
    std::string detail = (provider.usable ? "" : "not usable: ") + provider.detail;
    for (const std::string& name : provider.stands_in_for) detail += fmt::format("; stands in for {}", name);
    for (const std::string& mode : provider.reduced_precision) detail += fmt::format("; reduced precision: {}", mode);
    text += fmt::format("{:{}}  {:>6}  {:>8}  {}\n", provider.label, width, count,
                        format_share(provider.work, total_work), detail);
  }
  const auto count_role = [&placement](NodeRole role) {
    return std::ranges::count(placement.nodes, role, &PlacedNode::role);
  };
  return text + fmt::format("Of {}, {} are shape arithmetic on the host and {} are folded at load.\n",
                            count_of(placement.nodes.size(), "node"), count_role(NodeRole::Shape),
                            count_role(NodeRole::Folded));
}

struct Fallback {
  std::map<std::string, size_t> operators;
  double work = 0;
};

std::string fallbacks_section(const Placement& placement, double total_work) {
  // Those that an unusable provider would have had are all of them, and its row says why.
  const auto first_usable = static_cast<size_t>(std::ranges::find_if(placement.providers, &ListedProvider::usable) -
                                                placement.providers.begin());
  std::map<std::pair<std::string, std::string>, Fallback> groups;
  for (const PlacedNode& node : placement.nodes) {
    if (node.declined.size() <= first_usable) continue;
    Fallback& group = groups[{label_of(placement, node), node.declined[first_usable].second}];
    ++group.operators[node.op_type];
    group.work += node.work - node.work_elsewhere;
  }
  if (groups.empty()) return "";
  std::vector<std::pair<std::pair<std::string, std::string>, Fallback>> order(groups.begin(), groups.end());
  std::ranges::stable_sort(order, std::greater<>(), [](const auto& entry) { return entry.second.work; });
  std::string text = fmt::format("\nNot on {}\n", placement.providers[first_usable].label);
  for (const auto& [key, group] : std::span(order).first(std::min(order.size(), kMaxFallbacks))) {
    text += fmt::format("  {} on {}, {} of the work: {}\n", list_counts(group.operators, 5), key.first,
                        format_share(group.work, total_work), printable(key.second));
  }
  return order.size() > kMaxFallbacks ? text + fmt::format("  and {} more reasons\n", order.size() - kMaxFallbacks)
                                      : text;
}

std::string copies_section(const Placement& placement, size_t most) {
  if (placement.copies.empty()) return "\nNo copies between devices.\n";
  std::vector<Copy> copies = placement.copies;
  std::ranges::stable_sort(copies, std::greater<>(), &Copy::bytes);
  int64_t total = 0;
  for (const Copy& copy : copies) total += copy.bytes;
  std::string text = fmt::format("\nCopies: {}, of {} in all\n", copies.size(), format_bytes(total));
  for (const Copy& copy : std::span(copies).first(std::min(copies.size(), most))) {
    text += fmt::format("  {:>9}  {} -> {}  {}\n", format_bytes(copy.bytes), copy.source, copy.target,
                        printable(copy.value));
  }
  return copies.size() > most ? text + fmt::format("  and {} smaller\n", copies.size() - most) : text;
}

std::string trials_section(const Placement& placement) {
  std::string text;
  const std::string* shapes = nullptr;
  for (const Trial& trial : placement.trials) {
    if (shapes == nullptr || *shapes != trial.shapes) text += fmt::format("\nMeasured on inputs of {}\n", trial.shapes);
    shapes = &trial.shapes;
    const std::string time = trial.milliseconds > 0 ? fmt::format("{:.3g} ms", trial.milliseconds) : "";
    text += fmt::format("  {:>10}  {}: {}\n", time, trial.provider, printable(trial.outcome));
  }
  return placement.is_measuring ? text + "Providers are still being measured.\n" : text;
}

std::string nodes_section(const Placement& placement) {
  std::string text = "\nNodes\n";
  for (const PlacedNode& node : placement.nodes) {
    size_t indent = 2;
    for (int parent = node.parent; parent >= 0; parent = placement.nodes[parent].parent) indent += 2;
    const std::string where = node.role == NodeRole::Compute ? label_of(placement, node) : role_name(node.role);
    text += fmt::format("{:{}}{} '{}': {} ({})\n", "", indent, node.op_type, printable(node.name), where,
                        printable(node.reason));
    for (const auto& [provider, reason] : node.declined)
      text += fmt::format("{:{}}  not {}: {}\n", "", indent, provider, printable(reason));
  }
  return text;
}

}  // namespace

std::string Placement::to_text(bool with_nodes) const {
  double total_work = 0;
  for (const PlacedNode& node : nodes) total_work += node.work;
  std::string text = providers_section(*this, total_work) + fallbacks_section(*this, total_work) +
                     copies_section(*this, with_nodes ? copies.size() : kMaxCopies);
  if (assumes_sizes) text += "Work and bytes are estimates that take a free first axis as 1, and any other as 128.\n";
  text += trials_section(*this);
  if (with_nodes) text += nodes_section(*this);
  text.pop_back();
  return text;
}

}  // namespace turnout
