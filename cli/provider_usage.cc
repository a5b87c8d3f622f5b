#include "provider_usage.h"

#include <fmt/core.h>

#include <thread>

namespace turnout::cli {

std::string where_it_ran(const Session& session) {
  const Placement placement = session.placement();
  const std::vector<ProviderHealth> health = session.health();
  double total = 0;
  bool has_compute = false;
  for (const PlacedNode& node : placement.nodes) {
    total += node.work;
    has_compute |= node.role == NodeRole::Compute;
  }
  const ListedProvider& first = placement.providers.front();
  const bool is_host = first.name == "CPUExecutionProvider";
  if (health.front().runs == 0 && (has_compute || !is_host)) {
    throw std::runtime_error(
        fmt::format("{} did none of the work: {}", first.label,
                    first.usable ? "it was given no node; `turnout explain` says why" : first.detail));
  }
  std::string text;
  for (size_t i = 0; i < health.size(); ++i) {
    const ListedProvider& provider = placement.providers[i];
    if (i != 0 && provider.work == 0) continue;
    text += fmt::format("{}{:.0f}% on {} ({})", text.empty() ? "" : ", ", total > 0 ? 100 * provider.work / total : 100,
                        provider.label, provider.detail);
  }
  return text;
}

void let_it_settle(const Session& session, const std::vector<Input>& inputs) {
  if (!session.placement().is_measuring) return;
  while (session.placement().is_measuring) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  session.run(inputs);
}

}  // namespace turnout::cli
