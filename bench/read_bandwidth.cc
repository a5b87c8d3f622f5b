// Prints how many bytes a second so many threads can read from memory: the bound on a language model's tokens.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/memory.h"
#include "base/thread_pool.h"

namespace {

constexpr int64_t kBytes = int64_t{1} << 30;
constexpr int64_t kLine = 64;

/// Touches each cache line once, in several streams or fetching ahead, as a processor may prefer either.
int64_t read_lines(const char* start, int64_t bytes, int64_t streams, int64_t ahead) {
  int64_t sum = 0;
  const int64_t length = bytes / streams / kLine * kLine;
  for (int64_t at = 0; at < length; at += kLine) {
    for (const char* line = start + at; line < start + streams * length; line += length) {
      if (ahead != 0) __builtin_prefetch(line + ahead);
      sum += *line;
    }
  }
  return sum;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::max(1, std::atoi(argv[1])) : 1;
  const std::shared_ptr<void> memory = turnout::allocate_long_lived(kBytes);
  std::memset(memory.get(), 0, kBytes);
  turnout::ThreadPool pool(threads);
  std::atomic<int64_t> sum = 0;
  double best = 0;
  for (const int64_t streams : {1, 7}) {
    for (const int64_t ahead : {0, 1024, 2048}) {
      const auto start = std::chrono::steady_clock::now();
      pool.run(threads, [&](int64_t part) {
        sum += read_lines(static_cast<const char*>(memory.get()) + kBytes / threads * part, kBytes / threads, streams,
                          ahead);
      });
      best = std::max(best, kBytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::printf("%.0f\n", best);
  return sum == 0 ? 0 : 1;
}
