#pragma once

#include "base/os/subprocess.h"
#include "model_arguments.h"
#include "summary.h"

namespace turnout::cli {

/// One case of a benchmark, in a process of its own: so it has its own start-up and peak memory, and no two drivers
/// meet. The caller must not have opened a session or a device. A failure over there is thrown here.
class BenchmarkProcess {
 public:
  /// Returns once the model has been loaded and run.
  explicit BenchmarkProcess(const ModelArguments& arguments);

  /// Runs one call after another for about that long, and remembers their times.
  void take_turn(double seconds);
  /// Lets that many callers run at once, then profiles. Gives all the figures.
  Json finish(double seconds, int callers);

 private:
  Json ask(const Json& order);

  ForkedServer server_;
};

}  // namespace turnout::cli
