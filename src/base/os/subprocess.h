#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/os/child_process.h"
#include "base/os/descriptor.h"

namespace turnout {

inline constexpr int kAnswerDescriptor = kFirstPassedDescriptor;

struct ChildResult {
  /// What it wrote, up to the first line break.
  std::string answer;
  /// Empty if the answer is whole. Otherwise what became of it, as in "was killed by signal 11".
  std::string failure;
};

/// Starts a program, and waits for one line. It is gone when this returns.
ChildResult ask_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                      std::chrono::milliseconds limit);

/// A copy of this process, which must have no other thread. It answers each line with a line, and dies with this.
class ForkedServer {
 public:
  /// Throws std::system_error if it cannot be started. `answer` runs over there, and must not throw.
  explicit ForkedServer(FunctionRef<std::string(const std::string& request)> answer);
  ForkedServer(const ForkedServer&) = delete;
  ForkedServer& operator=(const ForkedServer&) = delete;
  ~ForkedServer();

  /// Nothing if it has died.
  std::optional<std::string> ask(const std::string& request) const;

 private:
  int pid_ = -1;
  Descriptor socket_;
};

}  // namespace turnout
