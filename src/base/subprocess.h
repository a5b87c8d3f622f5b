#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace turnout {

/// A child's answer comes on this descriptor, since drivers print what they like on the standard ones.
inline constexpr int kAnswerDescriptor = 3;

struct ChildResult {
  /// What it wrote, up to the first line break.
  std::string answer;
  /// Empty if the answer is whole. Otherwise what became of it, as in "was killed by signal 11".
  std::string failure;
};

/// Starts a program without forking the caller's state, and waits for one line. It is gone when this returns.
ChildResult ask_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                      std::chrono::milliseconds limit);

}  // namespace turnout
