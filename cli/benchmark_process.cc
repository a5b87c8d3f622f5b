#include "benchmark_process.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "commands.h"
#include "inputs.h"
#include "provider_usage.h"

namespace turnout::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;

double milliseconds_of(Stopwatch::duration time) { return std::chrono::duration<double, std::milli>(time).count(); }

void send_line(int socket, const Json& message) {
  const std::string line = dump(message) + '\n';
  for (size_t done = 0; done < line.size();) {
    const ssize_t count = send(socket, line.data() + done, line.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    done += std::max<ssize_t>(count, 0);
  }
}

/// Null once the other end has gone.
Json receive_line(int socket) {
  std::string line;
  for (char piece[4096]; !line.ends_with('\n');) {
    const ssize_t count = read(socket, piece, sizeof(piece));
    if (count == 0 || (count < 0 && errno != EINTR)) return nullptr;
    line.append(piece, std::max<ssize_t>(count, 0));
  }
  return Json::parse(line);
}

double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

class Measurement {
 public:
  explicit Measurement(const ModelArguments& arguments) : path_(arguments.path()), options_(arguments.options()) {
    // A failover would pass the CPU's time off as the provider's.
    options_.failover = false;
    const std::vector<Input> given = arguments.given_inputs();
    Stopwatch::time_point start = Stopwatch::now();
    session_.emplace(path_, options_);
    figures_["load_ms"] = milliseconds_of(Stopwatch::now() - start);
    inputs_ = gather_inputs(*session_, given, arguments.dimensions());
    start = Stopwatch::now();
    run_with_made_up(*session_, inputs_, given.size());
    figures_["first_run_ms"] = milliseconds_of(Stopwatch::now() - start);
    let_it_settle(*session_, inputs_);
    figures_["ran"] = where_it_ran(*session_);
  }

  void take_turn(double seconds) {
    // The last case has had the caches, and this one's threads are asleep.
    session_->run(inputs_);
    const std::vector<double> times = run_for(*session_, seconds);
    times_.insert(times_.end(), times.begin(), times.end());
    // Threads spin for a while after a run, which must not fall into the next case's turn.
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }

  Json finish(double seconds, int callers) {
    std::ranges::sort(times_);
    figures_["runs"] = times_.size();
    for (const int percent : {50, 90, 99})
      figures_[fmt::format("p{}_ms", percent)] = times_[(times_.size() * percent + 99) / 100 - 1];
    figures_["peak_mb"] = peak_megabytes();
    figures_["callers"] = callers;
    figures_["runs_per_second"] = throughput(seconds, callers);
    profile(seconds / 2);
    return figures_;
  }

 private:
  std::vector<double> run_for(const Session& session, double seconds, size_t most = SIZE_MAX) const {
    std::vector<double> times;
    const Stopwatch::time_point begin = Stopwatch::now();
    for (Stopwatch::time_point now = begin;
         times.empty() || (milliseconds_of(now - begin) < 1000 * seconds && times.size() < most);) {
      session.run(inputs_);
      const Stopwatch::time_point before = std::exchange(now, Stopwatch::now());
      times.push_back(milliseconds_of(now - before));
    }
    return times;
  }

  double throughput(double seconds, int callers) const {
    const auto count_runs = [&](double length) {
      std::vector<std::future<size_t>> counts(callers);
      for (auto& count : counts)
        count = std::async(std::launch::async, [&] { return run_for(*session_, length).size(); });
      size_t runs = 0;
      for (auto& count : counts) runs += count.get();
      return static_cast<double>(runs);
    };
    // Each caller's first run binds its shapes.
    count_runs(0);
    const Stopwatch::time_point start = Stopwatch::now();
    const double runs = count_runs(seconds);
    return 1000 * runs / milliseconds_of(Stopwatch::now() - start);
  }

  /// In a second session, since a profiled device waits after each kernel.
  void profile(double seconds) {
    session_.reset();
    options_.profile = true;
    options_.log_level = LogLevel::Error;
    Session session(path_, options_);
    session.run(inputs_);
    let_it_settle(session, inputs_);
    const size_t runs = run_for(session, seconds, 50).size();

    // A run's event follows those of its parts.
    const std::vector<ProfileEvent> events = session.end_profiling();
    std::map<std::array<std::string, 3>, double> nodes;
    double copies = 0;
    size_t seen = 0;
    for (auto event = events.rbegin(); event != events.rend(); ++event) {
      if (event->kind == ProfileEvent::Kind::Run && ++seen > runs) break;
      const double share = milliseconds_of(event->duration) / static_cast<double>(runs);
      if (event->kind == ProfileEvent::Kind::Copy) copies += share;
      if (event->kind == ProfileEvent::Kind::Node) nodes[{event->name, event->op_type, event->provider}] += share;
    }
    figures_["copies_ms"] = copies;
    std::multimap<double, Json, std::greater<>> by_cost;
    for (const auto& [key, time] : nodes)
      by_cost.emplace(time, Json{{"name", key[0]}, {"op_type", key[1]}, {"provider", key[2]}, {"ms", time}});
    Json& costliest = figures_["nodes"] = Json::array();
    for (auto entry = by_cost.begin(); entry != by_cost.end() && costliest.size() < 10; ++entry)
      costliest.push_back(entry->second);
  }

  std::string path_;
  SessionOptions options_;
  std::optional<Session> session_;
  std::vector<Input> inputs_;
  std::vector<double> times_;
  Json figures_;
};

[[noreturn]] void serve_orders(int socket, const ModelArguments& arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    std::optional<Measurement> measurement;
    for (Json order; !(order = receive_line(socket)).is_null();) {
      if (!measurement) measurement.emplace(arguments);
      if (order.contains("turn")) measurement->take_turn(order["turn"]);
      send_line(socket,
                order.contains("finish") ? measurement->finish(order["finish"], order["callers"]) : Json::object());
    }
  } catch (const std::exception& error) {
    send_line(socket, {{"failure", error.what()}, {"is_usage", dynamic_cast<const UsageError*>(&error) != nullptr}});
  }
  _exit(0);
}

}  // namespace

BenchmarkProcess::BenchmarkProcess(const ModelArguments& arguments) {
  int ends[2];
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (process_ = fork()) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (process_ == 0) serve_orders(ends[1], arguments);
  close(ends[1]);
  socket_ = ends[0];
  try {
    ask(Json::object());
  } catch (...) {
    stop();
    throw;
  }
}

BenchmarkProcess::~BenchmarkProcess() { stop(); }

void BenchmarkProcess::stop() {
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
  close(socket_);
}

void BenchmarkProcess::take_turn(double seconds) { ask({{"turn", seconds}}); }

Json BenchmarkProcess::finish(double seconds, int callers) { return ask({{"finish", seconds}, {"callers", callers}}); }

Json BenchmarkProcess::ask(const Json& order) {
  send_line(socket_, order);
  Json answer = receive_line(socket_);
  if (answer.is_null())
    throw std::runtime_error("the process that ran the model has crashed, or was killed for its memory");
  if (answer.value("is_usage", false)) throw UsageError(answer["failure"].get<std::string>());
  if (answer.contains("failure")) throw std::runtime_error(answer["failure"].get<std::string>());
  return answer;
}

}  // namespace turnout::cli
