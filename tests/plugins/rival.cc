// Built under several names, which break each other through the driver that they share.
#include "plugins/exported.h"

extern "C" void rival_driver_open(const char* client);
extern "C" int rival_driver_works();

const TurnoutProvider* turnout_provider() {
  using namespace turnout;
  static constexpr const char* kConflicts[] = {ENEMY, nullptr};
  static const TurnoutProvider table =
      testing::export_provider(RIVAL, nullptr, kConflicts, [](const ProviderSettings&) {
        return testing::watched_cpu([](std::string_view step, std::vector<Value>* /*outputs*/) {
          if (step == "compile") rival_driver_open(RIVAL);
          if (rival_driver_works() == 0)
            throw ProviderError(ProviderCause::Busy, "the GPU device instance has been suspended");
        });
      });
  return &table;
}
