#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "placement/messages.h"
#include "placement/placement.h"

namespace turnout {
namespace {

constexpr std::string_view kOperatorPrefix = "op:";

bool matches(const Pin& pin, const Origin& origin) {
  if (pin.pattern.starts_with(kOperatorPrefix))
    return origin.op_type == std::string_view(pin.pattern).substr(kOperatorPrefix.size());
  return matches_glob(pin.pattern, origin.name);
}

/// The entries that a pin's provider names: all with that name, or with "name:id" the one with that device.
std::vector<int> targets_of(const Pin& pin, Candidates candidates) {
  const std::string wanted = to_lower(pin.provider);
  std::vector<int> targets;
  std::vector<std::string_view> labels;
  for (const Candidate& candidate : candidates) {
    const auto is_named = [&](const std::string& name) {
      return !name.empty() &&
             (wanted == to_lower(name) || wanted == fmt::format("{}:{}", to_lower(name), candidate.device.id));
    };
    if (is_named(candidate.short_name) || is_named(candidate.choice.name) ||
        std::ranges::any_of(candidate.requested_names, is_named)) {
      targets.push_back(static_cast<int>(labels.size()));
    }
    labels.emplace_back(candidate.label);
  }
  if (targets.empty()) {
    fail(ErrorCode::Placement,
         "The pin '{}' names the provider '{}', which is not listed. The list is {}: add it, or pin to one of these.",
         pin.pattern, pin.provider, quoted_list(labels));
  }
  return targets;
}

void require_match(const Pin& pin, std::span<const Origin> origins) {
  if (std::ranges::any_of(origins, [&pin](const Origin& origin) { return matches(pin, origin); })) return;
  const bool by_operator = pin.pattern.starts_with(kOperatorPrefix);
  std::vector<std::string_view> names;
  for (const Origin& origin : origins) names.emplace_back(by_operator ? origin.op_type : origin.name);
  const std::string_view closest =
      nearest(std::string_view(pin.pattern).substr(by_operator ? kOperatorPrefix.size() : 0), names);
  fail(ErrorCode::Placement,
       "The pin '{}' matches no node. The nearest {} is '{}'. A pin is 'op:' and an operator, or a glob on node names, "
       "which `turnout explain --nodes` lists.",
       pin.pattern, by_operator ? "operator" : "name", closest);
}

}  // namespace

bool matches_glob(std::string_view pattern, std::string_view text) {
  size_t at = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t next = 0; next < text.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = at++;
      resume = next;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == text[next])) {
      ++at;
      ++next;
    } else if (star == std::string_view::npos) {
      return false;
    } else {
      at = star + 1;
      next = ++resume;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

const Provider* first_choice(const Origin& origin, Candidates candidates, std::span<const Pin> pins) {
  const auto pin = std::ranges::find_if(pins, [&origin](const Pin& each) { return matches(each, origin); });
  if (pin != pins.end()) return candidates[targets_of(*pin, candidates).front()].provider.get();
  const auto usable = std::ranges::find_if(candidates, &Candidate::is_usable);
  return usable != candidates.end() ? usable->provider.get() : nullptr;
}

void apply_pins(Assignment& assignment, std::span<const Origin> origins, std::span<const Pin> pins) {
  for (const Pin& pin : pins) {
    const std::vector<int> targets = targets_of(pin, assignment.candidates());
    require_match(pin, origins);
    std::vector<const Decision*> unmet;
    for (Decision& decision : assignment.decisions()) {
      if (decision.basis == Decision::Basis::Pin || !matches(pin, origins[decision.node->origin])) continue;
      const auto target = std::ranges::find_if(targets, [&decision](int index) { return decision.accepts(index); });
      if (target == targets.end()) {
        unmet.push_back(&decision);
        continue;
      }
      decision.candidate = *target;
      decision.basis = Decision::Basis::Pin;
      decision.pin = pin.pattern;
    }
    const auto is_usable = [&assignment](int index) { return assignment.candidates()[index].is_usable(); };
    if (unmet.empty() && std::ranges::none_of(targets, is_usable)) {
      const Candidate& target = assignment.candidates()[targets.front()];
      fail(ErrorCode::Placement, "The pin '{}' names {}, which cannot be used: {}.", pin.pattern, target.label,
           target.unusable_reason);
    }
    if (unmet.empty()) continue;
    fail(ErrorCode::Placement,
         "The pin '{}' to '{}' cannot be met for {}\nWays out: narrow or remove the pin, or pin these nodes to another "
         "provider in front of it.",
         pin.pattern, pin.provider, describe_refused(unmet, targets, assignment.candidates(), origins));
  }
}

}  // namespace turnout
