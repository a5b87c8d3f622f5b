#include "base/subprocess.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <cerrno>
#include <system_error>

#include "base/descriptor.h"

namespace turnout {
namespace {

constexpr size_t kLongestAnswer = size_t{1} << 20;

enum class Outcome { Answered, Closed, TimedOut };

Outcome read_line(int descriptor, std::chrono::milliseconds limit, std::string& line) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (line.size() < kLongestAnswer) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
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

}  // namespace

ChildResult ask_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                      std::chrono::milliseconds limit) {
  try {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    const Descriptor ours(ends[0]);
    Descriptor theirs(ends[1]);
    ChildProcess child(program, std::move(arguments), {&ends[1], 1}, ChildProcess::Errors::Hidden);
    theirs = Descriptor();

    ChildResult result;
    const Outcome outcome = read_line(ours.get(), limit, result.answer);
    if (outcome == Outcome::TimedOut) {
      result.failure = fmt::format("did not answer within {:g} s", static_cast<double>(limit.count()) / 1000);
    } else if (outcome == Outcome::Closed) {
      child.await_end();
      result.failure = child.describe_end();
      if (result.failure.starts_with("ended")) result.failure += " and no answer";
    }
    return result;
  } catch (const std::system_error& error) {
    return {"", "could not be started: " + error.code().message()};
  }
}

}  // namespace turnout
