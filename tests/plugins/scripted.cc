// Computes as the CPU does, and fails as told by the file that its option `script` names. That holds a step (claim,
// compile, run or release_memory), an action, and optionally "once". Each step is appended to the file's name + ".log".
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "plugins/exported.h"

namespace turnout::testing {
namespace {

void act(const std::string& action, std::vector<Value>* outputs) {
  constexpr std::array kCauses = {"unavailable", "busy", "out_of_memory", "lost", "timeout", "compile"};
  if (const auto* cause = std::find(kCauses.begin(), kCauses.end(), action); cause != kCauses.end())
    throw ProviderError(static_cast<ProviderCause>(cause - kCauses.begin()), "the script says " + action);
  if (action == "crash") std::raise(SIGSEGV);
  if (action == "exit") _exit(3);
  if (action == "reshape") outputs->front() = Tensor(DataType::Float32, {1, 1, 1, 1, 1, 1, 1});
  while (action == "hang") pause();
}

void follow(const std::string& script, std::string_view step, std::vector<Value>* outputs) {
  std::ofstream(script + ".log", std::ios::app) << step << ' ' << getpid() << '\n';
  std::string wanted;
  std::string action;
  std::string repeats;
  std::ifstream(script) >> wanted >> action >> repeats;
  if (wanted != step) return;
  if (repeats == "once") std::filesystem::remove(script);
  act(action, outputs);
}

std::unique_ptr<Provider> create(const ProviderSettings& settings) {
  const auto script = settings.options.find("script");
  if (script == settings.options.end()) throw Error(ErrorCode::InvalidArgument, "the option 'script' is needed");
  return watched_cpu(std::bind_front(follow, script->second));
}

}  // namespace
}  // namespace turnout::testing

const TurnoutProvider* turnout_provider() {
  static constexpr const char* kOptions[] = {"script", nullptr};
  static const TurnoutProvider table =
      turnout::testing::export_provider("ScriptedExecutionProvider", kOptions, nullptr, turnout::testing::create);
  return &table;
}
