#include <nlohmann/json.hpp>

#include "placement/report.h"

namespace turnout {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

constexpr std::string_view kPage =
#include "placement/page.html.inc"
    ;
constexpr std::string_view kDataMark = "PLACEMENT_JSON";

Json node_json(const PlacedNode& node) {
  Json declined = Json::object();
  for (const auto& [provider, reason] : node.declined) declined[provider] = reason;
  return {{"name", node.name},         {"op_type", node.op_type},     {"role", role_name(node.role)},
          {"provider", node.provider}, {"device_id", node.device_id}, {"reason", node.reason},
          {"declined", declined},      {"work", node.work},           {"parent", node.parent},
          {"sources", node.sources}};
}

std::string dump(const Placement& placement, int indent) {
  Json json = {{"version", kFormatVersion},
               {"assumes_sizes", placement.assumes_sizes},
               {"providers", Json::array()},
               {"copies", Json::array()},
               {"nodes", Json::array()}};
  for (const ListedProvider& provider : placement.providers) {
    json["providers"].push_back({{"name", provider.name},
                                 {"device_id", provider.device_id},
                                 {"label", provider.label},
                                 {"usable", provider.usable},
                                 {"detail", provider.detail},
                                 {"reduced_precision", provider.reduced_precision},
                                 {"stands_in_for", provider.stands_in_for},
                                 {"work", provider.work}});
  }
  for (const Copy& copy : placement.copies) {
    json["copies"].push_back(
        {{"value", copy.value}, {"source", copy.source}, {"target", copy.target}, {"bytes", copy.bytes}});
  }
  json["is_measuring"] = placement.is_measuring;
  Json& trials = json["trials"] = Json::array();
  for (const Trial& trial : placement.trials) {
    trials.push_back({{"provider", trial.provider},
                      {"device_id", trial.device_id},
                      {"shapes", trial.shapes},
                      {"milliseconds", trial.milliseconds},
                      {"outcome", trial.outcome},
                      {"is_chosen", trial.is_chosen}});
  }
  for (const PlacedNode& node : placement.nodes) json["nodes"].push_back(node_json(node));
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string Placement::to_json() const { return dump(*this, 2); }

std::string Placement::to_html() const {
  const size_t mark = kPage.find(kDataMark);
  std::string page(kPage.substr(0, mark));
  // With no "<" in the data, no name can end the script element that holds it.
  for (const char letter : dump(*this, -1))
    page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return page.append(kPage.substr(mark + kDataMark.size()));
}

}  // namespace turnout
