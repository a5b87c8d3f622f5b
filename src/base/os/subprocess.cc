#include "base/os/subprocess.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/os/descriptor.h"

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

// About 24 days, which is the longest that poll() takes.
constexpr std::chrono::milliseconds kNoLimit(INT32_MAX);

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

ForkedServer::ForkedServer(FunctionRef<std::string(const std::string&)> answer) {
  int ends[2];
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (pid_ = fork()) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (std::string line; read_line(theirs.get(), kNoLimit, line) == Outcome::Answered; line.clear())
    theirs.write(answer(line) + '\n');
  _exit(0);
}

ForkedServer::~ForkedServer() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<std::string> ForkedServer::ask(const std::string& request) const {
  const std::string line = request + '\n';
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  std::string answer;
  return read_line(socket_.get(), kNoLimit, answer) == Outcome::Answered ? std::optional(answer) : std::nullopt;
}

}  // namespace turnout
