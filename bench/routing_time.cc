// routing_time MODEL PLUGIN WIDTH: prints the seconds of a run of the plugin's bare program, and how many more it takes
// through the layer that stands ready to fail over. The model takes one square of floats.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "compile/placed_model.h"
#include "config/provider_list.h"
#include "failover/router.h"
#include "onnx/reader.h"
#include "turnout/turnout.h"

namespace {

constexpr int kTurns = 20001;

template <typename Runnable>
double seconds_of(Runnable& runnable, const turnout::Tensor& input) {
  const auto begin = std::chrono::steady_clock::now();
  runnable.run({input}, nullptr);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(const char* path, const char* plugin, int64_t width) {
  using namespace turnout;
  register_provider_library("example", plugin);
  const Model model = read_model(path);
  const SessionOptions options = {.providers = {{"example"}, {"cpu"}}, .threads = 1, .prepare_reserve = true};
  const std::vector<Candidate> candidates = resolve_providers(options.providers, options);
  const auto bare = PlacedModel(model, Defaults::Fixed, candidates, options).compile();
  Monitor monitor(options);
  Router guarded(model, options, candidates, monitor);
  guarded.open();

  Tensor input(DataType::Float32, {width, width});
  std::ranges::fill(input.values<float>(), 1);
  std::vector<double> times;
  std::vector<double> extras;
  for (int turn = 0; turn < kTurns; ++turn) {
    times.push_back(seconds_of(*bare, input));
    extras.push_back(seconds_of(guarded, input) - times.back());
  }
  fmt::print("{} {}\n", median(times), median(extras));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  try {
    measure(argv[1], argv[2], std::atoi(argv[3]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
