#include "autotune/tuning_cache.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "ops/spelling.h"
#include "turnout/session.h"

namespace turnout {

// NOLINTNEXTLINE(bugprone-exception-escape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, provider, device_id, shapes, milliseconds, outcome, is_chosen, result)

namespace {

constexpr int kTuningCacheFormat = 2;

/// All that bears on speed. The weights' values do not, and a winner's results are checked again in each process.
void describe_structure(const Graph& graph, std::string& text) {
  for (const Node* node : graph.nodes()) {
    text += node->op_type;
    for (const Edge* input : node->inputs()) {
      if (input == nullptr) continue;
      text += input->name;
      if (input->is_constant()) text += fmt::format("{}{}", type_name(input->fact.type), input->fact.constant->shape());
    }
    for (const auto& [name, value] : node->spelling->attributes) {
      if (const auto* integer = std::get_if<int64_t>(&value)) text += fmt::format("{}{}", name, *integer);
      if (const auto* integers = std::get_if<std::vector<int64_t>>(&value))
        text += fmt::format("{}{}", name, *integers);
    }
    for (const auto& region : node->regions) describe_structure(*region, text);
  }
}

}  // namespace

TuningCache::TuningCache(const std::filesystem::path& folder, const Model& model, const SessionOptions& options,
                         const std::string& hardware)
    : cache_(folder, 4 << 20) {
  std::string text;
  describe_structure(model.graph, text);
  for (const ProviderChoice& choice : options.providers) text += fmt::format("{}{}", choice.name, choice.options);
  for (const Pin& pin : options.pins) text += pin.pattern + pin.provider;
  key_ = fmt::format("auto {} {} {} {} {} {}\n", kTuningCacheFormat, version(), stable_hash(text), options.threads,
                     static_cast<int>(options.optimization), hardware);
}

std::optional<std::vector<Trial>> TuningCache::find(const std::string& shape_class) const {
  const std::optional<std::string> text = cache_.find(key_ + shape_class);
  try {
    return text ? std::optional(nlohmann::json::parse(*text).get<std::vector<Trial>>()) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void TuningCache::store(const std::string& shape_class, const std::vector<Trial>& trials) const {
  cache_.store(key_ + shape_class,
               nlohmann::json(trials).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

}  // namespace turnout
