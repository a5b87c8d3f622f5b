#include "placement/messages.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/units.h"
#include "placement/parts.h"

namespace turnout {
namespace {

constexpr size_t kNamedNodes = 10;

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() ? "" : separator).append(part);
  return text;
}

/// The labels of the candidates that have any of these nodes.
std::string providers_of(const std::vector<const Decision*>& decisions, Candidates candidates) {
  std::vector<bool> is_used(candidates.size(), false);
  for (const Decision* decision : decisions) is_used[decision->candidate] = true;
  std::vector<std::string> labels;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (is_used[i]) labels.push_back(candidates[i].label);
  }
  return labels.empty() ? "the host" : joined(labels, " and ");
}

std::vector<const Decision*> decisions_where(const Assignment& assignment, FunctionRef<bool(const Decision&)> wanted) {
  std::vector<const Decision*> found;
  for (const Decision& decision : assignment.decisions()) {
    if (wanted(decision)) found.push_back(&decision);
  }
  return found;
}

std::map<std::string, size_t> count_operators(const std::vector<const Decision*>& decisions,
                                              std::span<const Origin> origins) {
  std::map<std::string, size_t> counts;
  for (const Decision* decision : decisions) ++counts[origins[decision->node->origin].op_type];
  return counts;
}

double work_of(const std::vector<const Decision*>& decisions) {
  return std::accumulate(decisions.begin(), decisions.end(), 0.0,
                         [](double sum, const Decision* next) { return sum + next->work; });
}

const char* way_to_refuse(const std::vector<const Decision*>& decisions, Candidates candidates) {
  const auto is_on_host = [candidates](const Decision* decision) {
    return !candidates[decision->candidate].is_accelerator;
  };
  return std::ranges::any_of(decisions, is_on_host)
             ? ", or take cpu off the list (in Python, set disable_cpu_ep_fallback) to make this an error"
             : "";
}

std::string unusable_warning(const Assignment& assignment, const std::vector<const Decision*>& all) {
  std::vector<std::string> labels;
  std::vector<std::string> causes;
  for (const Candidate& candidate : assignment.candidates()) {
    if (candidate.is_usable()) continue;
    labels.push_back(candidate.label);
    causes.push_back(candidate.unusable_reason);
  }
  if (labels.empty()) return "";
  for (size_t i = 0; labels.size() > 1 && i < labels.size(); ++i)
    causes[i] = fmt::format("for {}, {}", labels[i], causes[i]);
  return fmt::format(
      "{} {} requested but cannot be used, so this model runs on {}.\nCause: {}.\nRun `turnout doctor` for the fix{}.",
      joined(labels, " and "), labels.size() == 1 ? "was" : "were", providers_of(all, assignment.candidates()),
      joined(causes, "; "), way_to_refuse(all, assignment.candidates()));
}

/// Nodes that are pinned elsewhere are as asked, and so are those that only follow them.
std::string lower_provider_warning(const Assignment& assignment, int first, std::span<const Origin> origins,
                                   double total_work) {
  const auto is_below = [first](const Decision& decision) {
    return decision.candidate != first && decision.basis != Decision::Basis::Pin;
  };
  std::vector<const Decision*> below = leading_parts(assignment, origins);
  std::erase_if(below, [&](const Decision* decision) { return !is_below(*decision); });
  std::map<std::string, size_t> reasons;
  for (const Decision* decision : below) {
    if (!decision->accepts(first)) ++reasons[decision->refusals[first]];
  }
  if (reasons.empty()) return "";
  const Candidates candidates = assignment.candidates();
  const std::vector<std::string>& stands_in_for = candidates[first].stands_in_for;
  return fmt::format(
      "{} was requested, but {} ({} of the estimated work) will run on {}: {}.\nCause: {}.\n"
      "See session.placement() or `turnout explain` for each node; pin them to accept this{}.",
      candidates[first].label + (stands_in_for.empty() ? "" : fmt::format(" (as {})", stands_in_for.front())),
      count_of(below.size(), "node"), format_share(work_of(decisions_where(assignment, is_below)), total_work),
      providers_of(below, candidates), list_counts(count_operators(below, origins), 6), list_counts(reasons, 3),
      way_to_refuse(below, candidates));
}

std::string shadowed_warning(const Assignment& assignment) {
  const Candidates candidates = assignment.candidates();
  const auto host = std::ranges::find_if(
      candidates, [](const Candidate& entry) { return entry.is_usable() && !entry.is_accelerator; });
  std::vector<std::string> idle;
  for (auto later = host; later != candidates.end(); ++later) {
    const auto is_its = [index = later - candidates.begin()](const Decision& decision) {
      return decision.candidate == index;
    };
    const auto is_taken_from_it = [&](const Decision& decision) {
      return decision.candidate == host - candidates.begin() && decision.basis == Decision::Basis::Priority &&
             decision.accepts(static_cast<int>(later - candidates.begin()));
    };
    if (std::ranges::none_of(assignment.decisions(), is_its) &&
        std::ranges::any_of(assignment.decisions(), is_taken_from_it))
      idle.push_back(later->label);
  }
  if (idle.empty()) return "";
  return fmt::format(
      "{} is listed, but gets no work.\nCause: {} stands before it and takes every node that it could have, since the "
      "list is in order of "
      "priority.\n"
      "Put cpu last in the list.",
      joined(idle, " and "), host->label);
}

}  // namespace

std::string list_counts(const std::map<std::string, size_t>& counts, size_t most) {
  std::vector<std::pair<std::string, size_t>> order(counts.begin(), counts.end());
  std::ranges::stable_sort(order, std::greater<>(), &std::pair<std::string, size_t>::second);
  std::vector<std::string> parts;
  for (const auto& [name, count] : std::span(order).first(std::min(most, order.size())))
    parts.push_back(fmt::format("{} ({})", name, count));
  if (order.size() > most) parts.push_back(fmt::format("and {} more", order.size() - most));
  return joined(parts, ", ");
}

std::string describe_refused(std::vector<const Decision*> refused, const std::vector<int>& asked, Candidates candidates,
                             std::span<const Origin> origins) {
  // One part speaks for its node.
  std::set<int> rows;
  std::erase_if(refused,
                [&](const Decision* part) { return !rows.insert(whole_row(origins, part->node->origin)).second; });
  std::string text =
      fmt::format("{}: {}.", count_of(refused.size(), "node"), list_counts(count_operators(refused, origins), 30));
  for (const int index : asked) {
    if (!candidates[index].is_usable())
      text += fmt::format("\n{} cannot be used: {}.", candidates[index].label, candidates[index].unusable_reason);
  }
  for (const Decision* decision : std::span(refused).first(std::min(kNamedNodes, refused.size()))) {
    const Origin& origin = origins[decision->node->origin];
    text += fmt::format("\n  {} '{}'", origin.op_type, origin.name);
    for (const int index : asked) {
      if (candidates[index].is_usable())
        text += fmt::format("\n    {}: {}", candidates[index].label, decision->refusals[index]);
    }
  }
  if (refused.size() > kNamedNodes) text += fmt::format("\n  and {} more", refused.size() - kNamedNodes);
  return text;
}

void require_all_placed(const Assignment& assignment, std::span<const Origin> origins) {
  const auto unplaced =
      decisions_where(assignment, [](const Decision& decision) { return decision.candidate == Decision::kUnplaced; });
  if (unplaced.empty()) return;
  const Candidates candidates = assignment.candidates();
  std::vector<int> everyone(candidates.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  fail(ErrorCode::Placement,
       "No listed provider can run {}\nWays out: add cpu to the end of the list (in Python, leave "
       "disable_cpu_ep_fallback unset); {}.",
       describe_refused(unplaced, everyone, candidates, origins),
       std::ranges::all_of(candidates, &Candidate::is_usable)
           ? "or change what the reasons above name, in the model or in the options"
           : "or run `turnout doctor` for what an unusable provider lacks");
}

std::vector<std::string> fallback_warnings(const Assignment& assignment, std::span<const Origin> origins) {
  const Candidates candidates = assignment.candidates();
  const auto all = decisions_where(assignment, [](const Decision& /*decision*/) { return true; });
  std::vector<std::string> warnings = {
      unusable_warning(assignment, all),
      lower_provider_warning(assignment, first_usable(candidates), origins, work_of(all)),
      shadowed_warning(assignment)};
  std::erase(warnings, "");
  return warnings;
}

}  // namespace turnout
