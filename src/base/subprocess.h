#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "base/child_process.h"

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

}  // namespace turnout
