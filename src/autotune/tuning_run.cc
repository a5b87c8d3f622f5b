#include "autotune/tuning_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "base/spelling.h"
#include "config/provider_list.h"
#include "providers/builtin.h"
#include "turnout/tools.h"

namespace turnout {
namespace {

using namespace std::chrono_literals;

SessionOptions silent(SessionOptions options) {
  options.log_level = LogLevel::Fatal;
  options.failover = false;
  return options;
}

void dismiss(Trial& trial, Trial::Result result, std::string why) {
  trial.result = result;
  trial.outcome = std::move(why);
}

std::string first_line(std::string_view text) { return std::string(text.substr(0, text.find('\n'))); }

/// Calls `stop` again and again once the time is up or the flag is set, until the work has ended. True if it came to
/// that.
template <typename Work, typename Stop>
bool had_to_stop(TuningRun::Clock::time_point deadline, const std::atomic<bool>& is_cancelled, const Work& work,
                 const Stop& stop) {
  std::future<void> running = std::async(std::launch::async, work);
  bool is_stopped = false;
  while (running.wait_for(10ms) != std::future_status::ready) {
    is_stopped |= is_cancelled || TuningRun::Clock::now() > deadline;
    if (is_stopped) stop();
  }
  if (!is_stopped) running.get();
  return is_stopped;
}

}  // namespace

std::vector<ProviderChoice> with_contender(const std::vector<ProviderChoice>& list, const ProviderChoice& contender) {
  const auto own_cpu = std::ranges::find_if(list, names_the_cpu);
  std::vector<ProviderChoice> result;
  for (const ProviderChoice& choice : list) {
    if (to_lower(choice.name) != kByMeasurement) {
      result.push_back(choice);
      continue;
    }
    if (!names_the_cpu(contender)) result.push_back(contender);
    result.push_back(own_cpu != list.end() ? *own_cpu : ProviderChoice{"cpu"});
  }
  return result;
}

std::shared_ptr<Router> quiet_router(const Model& model, const SessionOptions& options,
                                     const std::vector<ProviderChoice>& list, Monitor& monitor) {
  // With no list that was asked for, what lands on the CPU is no cause for a warning.
  SessionOptions unasked = options;
  unasked.providers.clear();
  return std::make_shared<Router>(model, std::move(unasked), resolve_providers(list, silent(options)), monitor);
}

TuningRun::TuningRun(const Model& model, const SessionOptions& options, std::vector<Value> inputs,
                     const std::atomic<bool>& is_cancelled)
    : model_(model),
      options_(silent(options)),
      monitor_(options_),
      inputs_(std::move(inputs)),
      is_cancelled_(is_cancelled) {}

double TuningRun::best_time(Router& router, Clock::time_point deadline, double to_beat) {
  // Whatever else the machine does can only add to a time, so the least is the truest.
  const Clock::time_point enough = std::min(deadline, Clock::now() + 200ms);
  double best = HUGE_VAL;
  for (int run = 0; run < 5 || Clock::now() < enough; ++run) {
    const Clock::time_point start = Clock::now();
    router.run(inputs_, &run_options_);
    const Clock::time_point end = Clock::now();
    best = std::min(best, std::chrono::duration<double, std::milli>(end - start).count());
    if (end + 2 * (end - start) > deadline || best > 5 * to_beat) break;
  }
  return best;
}

Trial TuningRun::try_cpu(Clock::time_point deadline) {
  Trial trial = {.provider = kHostName};
  run_options_.terminate = false;
  const auto work = [&] {
    const std::shared_ptr<Router> router =
        quiet_router(model_, options_, with_contender(options_.providers, {"cpu"}), monitor_);
    expected_ = router->run(inputs_, &run_options_);
    trial.milliseconds = best_time(*router, deadline, HUGE_VAL);
  };
  if (had_to_stop(Clock::time_point::max(), is_cancelled_, work, [&] { run_options_.terminate = true; }))
    dismiss(trial, Trial::Result::Inconclusive, "it was cancelled");
  return trial;
}

void TuningRun::measure(Router& router, Trial& trial, double to_beat, Clock::time_point deadline) {
  const std::vector<Value> outputs = router.run(inputs_, &run_options_);
  const auto has_worked = [&trial](const ProviderHealth& health) {
    return health.runs != 0 && health.name.starts_with(trial.provider);
  };
  if (std::ranges::none_of(router.health(), has_worked))
    return dismiss(trial, Trial::Result::Rejected, "it takes none of the nodes");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Difference difference = difference_between(outputs[i], expected_[i]);
    if (difference.is_within()) continue;
    const std::string how =
        difference.mismatch.empty() ? fmt::format("by {:.1e}", difference.error) : difference.mismatch;
    return dismiss(trial, Trial::Result::Rejected,
                   fmt::format("its '{}' disagrees with the CPU's: {}", model_.outputs[i].name, how));
  }
  if (to_beat > 0) trial.milliseconds = best_time(router, deadline, to_beat);
}

Trial TuningRun::try_contender(const ProviderChoice& contender, double to_beat, Clock::time_point deadline) {
  Trial trial = {.provider = contender.name, .device_id = std::stoi(contender.options.at("device_id"))};
  ProviderChoice isolated = contender;
  isolated.options["isolate"] = "1";
  try {
    Monitor monitor(options_);
    const std::shared_ptr<Router> router =
        quiet_router(model_, options_, with_contender(options_.providers, isolated), monitor);
    run_options_.terminate = false;
    const auto stop = [&] {
      run_options_.terminate = true;
      for (const Candidate& candidate : router->candidates()) {
        if (candidate.is_usable() && candidate.provider->is_isolated()) candidate.provider->abandon();
      }
    };
    if (had_to_stop(
            deadline, is_cancelled_, [&] { measure(*router, trial, to_beat, deadline); }, stop))
      dismiss(trial, Trial::Result::Inconclusive, "it did not finish within its share of budget_ms");
  } catch (const std::exception& error) {
    dismiss(trial, Trial::Result::Inconclusive, "it failed: " + first_line(error.what()));
  }
  return trial;
}

}  // namespace turnout
