// Measures the most fp32 multiply-adds that this CPU does in a second, on the widest vectors that it has.
// Usage: fma_peak [THREADS]. Prints GFLOP/s and the name of the instruction set.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string_view>
#include <vector>

namespace {

// Enough independent chains to fill three pipes of four cycles' latency, and few enough for 16 registers.
constexpr std::size_t kChains = 12;
constexpr std::size_t kSteps = std::size_t{1} << 23;
constexpr int kAttempts = 15;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

// Inlined, so that it takes on its caller's instruction set. Returns the operations done.
template <typename Vector>
[[gnu::always_inline]] inline double multiply_add() {
  constexpr std::size_t kLanes = sizeof(Vector) / sizeof(float);
  // Volatile at both ends, so that the compiler can neither precompute the loop nor drop it.
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> chains{};
  for (Vector& chain : chains) {
    chain += opaque;
  }
  for (std::size_t step = 0; step < kSteps; ++step) {
    for (Vector& chain : chains) {
      chain = chain * factor + factor;
    }
  }
  Vector sum{};
  for (const Vector& chain : chains) {
    sum += chain;
  }
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    opaque = sum[lane];
  }
  return 2.0 * kLanes * kChains * kSteps;
}

double run_baseline() { return multiply_add<Floats4>(); }

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double run_avx512() { return multiply_add<Floats16>(); }
[[gnu::target("avx2,fma")]] double run_avx2() { return multiply_add<Floats8>(); }
#endif

struct Loop {
  std::string_view name;
  double (*run)();
};

Loop widest_loop() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) {
    return {"AVX-512", run_avx512};
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return {"AVX2", run_avx2};
  }
#endif
  return {"128-bit", run_baseline};
}

double measure_gflops(const Loop& loop, std::size_t threads) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::future<double>> helpers(threads - 1);
  for (std::future<double>& helper : helpers) {
    helper = std::async(std::launch::async, loop.run);
  }
  double operations = loop.run();
  for (std::future<double>& helper : helpers) {
    operations += helper.get();
  }
  return operations / std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  const auto threads = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1;
  if (threads < 1) {
    std::cerr << "Usage: fma_peak [THREADS]\n";
    return 2;
  }
  const Loop loop = widest_loop();
  double best = 0;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    best = std::max(best, measure_gflops(loop, static_cast<std::size_t>(threads)));
  }
  std::cout << best << ' ' << loop.name << '\n';
  return 0;
}
