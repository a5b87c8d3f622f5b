#include "base/subprocess.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

namespace turnout {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kLongestAnswer = size_t{1} << 20;

/// Returns 0 or an error number.
int spawn(std::vector<std::string>& arguments, int answer_end, pid_t& child) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, answer_end, kAnswerDescriptor);
  for (int standard = 0; standard < kAnswerDescriptor; ++standard) {
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  const int error = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

enum class Outcome { Answered, Closed, TimedOut };

Outcome read_line(int descriptor, Clock::time_point deadline, std::string& line) {
  while (line.size() < kLongestAnswer) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return Outcome::TimedOut;
    pollfd wanted = {descriptor, POLLIN, 0};
    if (poll(&wanted, 1, static_cast<int>(left)) <= 0) continue;
    char buffer[4096];
    const ssize_t count = read(descriptor, buffer, sizeof(buffer));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    line.append(buffer, count);
    if (const size_t end = line.find('\n'); end != std::string::npos) {
      line.resize(end);
      return Outcome::Answered;
    }
  }
  return Outcome::Closed;
}

/// True once the child is gone. It gives up after a second, as one that is stuck in a driver may never go.
bool reap(pid_t child, int& status) {
  for (int tries = 0; tries < 1000; ++tries) {
    // An error means that the application collects its children itself.
    if (waitpid(child, &status, WNOHANG) != 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

}  // namespace

ChildResult ask_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                      std::chrono::milliseconds limit) {
  const auto not_started = [](int error) {
    return ChildResult{"", "could not be started: " + std::generic_category().message(error)};
  };
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return not_started(errno);
  arguments.insert(arguments.begin(), program.string());
  pid_t child = 0;
  const int error = spawn(arguments, ends[1], child);
  close(ends[1]);
  ChildResult result;
  const Outcome outcome = error == 0 ? read_line(ends[0], Clock::now() + limit, result.answer) : Outcome::Closed;
  close(ends[0]);
  if (error != 0) return not_started(error);

  int status = 0;
  if (outcome == Outcome::TimedOut || !reap(child, status)) {
    kill(child, SIGKILL);
    reap(child, status);
  }
  if (outcome == Outcome::TimedOut) {
    result.failure = fmt::format("did not answer within {:g} s", static_cast<double>(limit.count()) / 1000);
  } else if (outcome == Outcome::Closed) {
    result.failure = WIFSIGNALED(status) ? fmt::format("was killed by signal {}", WTERMSIG(status))
                                         : fmt::format("ended with status {} and no answer", WEXITSTATUS(status));
  }
  return result;
}

}  // namespace turnout
