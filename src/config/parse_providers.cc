#include <sstream>

#include "base/error.h"
#include "turnout/options.h"

namespace turnout {
namespace {

ProviderChoice parse_provider(const std::string& entry) {
  std::istringstream parts(entry);
  ProviderChoice choice;
  std::getline(parts, choice.name, ':');
  bool is_sound = !choice.name.empty();
  for (std::string part; std::getline(parts, part, ':');) {
    if (!part.empty() && part.find_first_not_of("0123456789") == std::string::npos) part.insert(0, "device_id=");
    const size_t equals = part.find('=');
    is_sound &= equals != std::string::npos && equals != 0;
    choice.options[part.substr(0, equals)] = part.substr(equals + 1);
  }
  require(is_sound, ErrorCode::InvalidArgument, "--providers expects NAME or NAME:OPTION=VALUE, but got '{}'", entry);
  return choice;
}

}  // namespace

std::vector<ProviderChoice> parse_providers(std::string_view text) {
  std::vector<ProviderChoice> choices;
  std::istringstream entries((std::string(text)));
  for (std::string entry; std::getline(entries >> std::ws, entry, ',');) {
    entry.erase(entry.find_last_not_of(" \t\r\n") + 1);
    if (!entry.empty()) choices.push_back(parse_provider(entry));
  }
  require(!choices.empty(), ErrorCode::InvalidArgument, "--providers names no provider");
  return choices;
}

}  // namespace turnout
