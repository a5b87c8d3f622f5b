/* A library with the one defect that the build names. */
#include <stdlib.h>
#include <turnout/provider.h>

#ifdef CRASHING
__attribute__((constructor)) static void crash(void) { abort(); }
#endif

#if defined(NO_ENTRY)
int some_other_function(void) { return 0; }
#elif defined(NO_TABLE)
const struct TurnoutProvider* turnout_provider(void) { return NULL; }
#elif defined(NEWER)
/* Nothing after the version may be read. */
const struct TurnoutProvider* turnout_provider(void) {
  static const struct TurnoutProvider table = {TURNOUT_PROVIDER_ABI_VERSION + 1, (const char*)1};
  return &table;
}
#else
const struct TurnoutProvider* turnout_provider(void) {
  static const struct TurnoutProvider table = {TURNOUT_PROVIDER_ABI_VERSION, "HollowExecutionProvider"};
  return &table;
}
#endif
