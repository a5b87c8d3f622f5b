// libFuzzer's entry points. `--target=NAME` picks what is fuzzed; libFuzzer itself skips flags with two dashes.

#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "cli/files.h"
#include "mutator.h"
#include "targets.h"
#include "turnout/error.h"

namespace turnout::fuzz {
namespace {

using Target = void (*)(Bytes);
Target chosen = nullptr;

bool takes_models() { return chosen == read || chosen == load_and_run; }

void write_message_seeds(const std::filesystem::path& models, const std::filesystem::path& folder) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(models)) {
    const std::string model = cli::read_file(entry.path());
    for (const std::string& message : messages_about(std::as_bytes(std::span(model))))
      std::ofstream(folder / std::to_string(count++)) << message;
  }
}

void initialize(std::span<char*> arguments) {
  // A model may rightly ask for gigabytes, which would only slow the search.
  const rlimit resident = {16 << 20, RLIM_INFINITY};
  setrlimit(RLIMIT_RSS, &resident);
  if (arguments.size() == 4 && arguments[1] == std::string_view("--write-messages")) {
    write_message_seeds(arguments[2], arguments[3]);
    std::_Exit(0);
  }
  const std::map<std::string_view, Target> targets = {{"--target=reader", read},
                                                      {"--target=run", load_and_run},
                                                      {"--target=arrays", decode_arrays},
                                                      {"--target=messages", decode_message}};
  for (const char* argument : arguments) chosen = targets.contains(argument) ? targets.at(argument) : chosen;
  if (chosen == nullptr) throw std::invalid_argument("--target= must be reader, run, arrays or messages");
}

size_t copy_if_fits(const std::string& bytes, uint8_t* target, size_t most) {
  return bytes.size() <= most ? bytes.copy(reinterpret_cast<char*>(target), most) : 0;
}

std::string_view as_text(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" {

// The fake stacks that this check needs are swept at every exception, which takes most of the time.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
[[gnu::visibility("default")]] const char* __asan_default_options() {
  return "detect_stack_use_after_return=0:handle_abort=1";
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

int LLVMFuzzerInitialize(int* count, char*** arguments) {
  initialize({*arguments, static_cast<size_t>(*count)});
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    chosen(std::as_bytes(std::span(data, size)));
  } catch (const Error&) {
    // A refusal is a right answer.
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  const bool keeps_structure = takes_models() && seed % (chosen == read ? 2 : 16) != 0;
  const size_t written = keeps_structure ? copy_if_fits(mutate(as_text(data, size), seed), data, most) : 0;
  return written != 0 ? written : LLVMFuzzerMutate(data, size, most);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second, size_t second_size,
                                 uint8_t* target, size_t most, unsigned seed) {
  return copy_if_fits(cross(as_text(first, first_size), as_text(second, second_size), seed), target, most);
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)

}  // namespace turnout::fuzz
