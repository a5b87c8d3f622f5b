#pragma once

#include <memory>
#include <vector>

#include "providers/provider.h"

namespace turnout {

struct OpenProvider {
  /// With the full name.
  ProviderChoice choice;
  std::shared_ptr<const Provider> provider;
};

/// The usable providers of a list, in order, and never none. It warns of those that are not usable, and throws for an
/// unknown name.
std::vector<OpenProvider> open_providers(const std::vector<ProviderChoice>& choices, const SessionOptions& options);

/// The first provider that claims the whole graph. If none does, it throws with each one's reason.
const Provider& choose_provider(const std::vector<OpenProvider>& providers, const Graph& graph);

}  // namespace turnout
