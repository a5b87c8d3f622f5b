#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

namespace turnout::testing {

/// Ends the test for lack of something that CI has: it skips, and in CI it fails. The caller must return.
inline void lack(const std::string& reason) {
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL() << reason;
  GTEST_SKIP() << reason;
}

}  // namespace turnout::testing
