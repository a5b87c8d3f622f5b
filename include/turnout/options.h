#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace turnout {

enum class OptimizationLevel {
  None,   ///< The graph runs node by node, as written.
  Basic,  ///< Constant folding and clean-up.
  All,    ///< Also each provider's fusions and layouts.
};

enum class LogLevel { Verbose, Info, Warning, Error, Fatal };

struct ProviderChoice {
  /// Short ("cpu", in any letter case) or full ("CPUExecutionProvider").
  std::string name;
  std::map<std::string, std::string> options = {};
};

struct SessionOptions {
  /// In order of priority. Nothing runs on a provider that is not listed. Empty means the best that works.
  std::vector<ProviderChoice> providers;
  /// The threads of one run, the caller's included. 0 means every core that the process may use.
  int threads = 0;
  OptimizationLevel optimization = OptimizationLevel::All;
  /// Fixes the inputs' named dimensions, as if the file had these sizes.
  std::map<std::string, int64_t> dimensions;
  /// Messages below this level are dropped.
  LogLevel log_level = LogLevel::Warning;
  /// Receives the messages, on the thread that called the session. Without it they go to standard error.
  std::function<void(LogLevel, std::string_view)> log;
};

struct RunOptions {
  /// Set it from any thread to end the runs that use these options with ErrorCode::Fail. It stays set until cleared.
  std::atomic<bool> terminate = false;
};

}  // namespace turnout
