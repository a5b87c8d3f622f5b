#include "census.h"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace turnout::testing {

std::vector<pid_t> children() {
  std::vector<pid_t> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t process = std::atoi(entry.path().filename().c_str());
    std::string line;
    if (process == 0 || !std::getline(std::ifstream(entry.path() / "stat"), line)) continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
    if (parent == getpid()) found.push_back(process);
  }
  return found;
}

Census Census::take() {
  const struct mallinfo2 heap = mallinfo2();
  Census census = {.heap_bytes = static_cast<int64_t>(heap.uordblks + heap.hblkhd),
                   .descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}),
                   .children = std::ssize(testing::children())};
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) census.shared_mappings += line.find("/memfd:") != std::string::npos;
  return census;
}

}  // namespace turnout::testing
