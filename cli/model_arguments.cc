#include "model_arguments.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <limits>

namespace turnout::cli {
namespace {

std::map<std::string, std::string> split_pairs(const std::vector<std::string>& arguments, std::string_view option,
                                               std::string_view form) {
  std::map<std::string, std::string> pairs;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) {
      throw UsageError(fmt::format("{} expects {}, but got '{}'", option, form, argument));
    }
    const std::string name = argument.substr(0, equals);
    if (!pairs.emplace(name, argument.substr(equals + 1)).second) {
      throw UsageError(fmt::format("{} gives '{}' twice", option, name));
    }
  }
  return pairs;
}

}  // namespace

void ModelArguments::add_to(CLI::App& command) {
  command.add_option("model", model_, "The .onnx file")->required()->type_name("FILE");
  // One value for each use, so that a list cannot swallow the model's name.
  command.add_option("--input", inputs_, "Read an input from a file; the others are made up")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
  command.add_option("--dim", dimensions_, "The size of a named dimension in made-up inputs (default 1)")
      ->type_name("NAME=SIZE")
      ->allow_extra_args(false);
  command.add_option("--providers", providers_, "Providers in order of priority (default: the best that works)")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--threads", threads_, "Threads for a run (default 0: every core)")
      ->type_name("N")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
}

std::map<std::string, std::string> ModelArguments::input_files() const {
  return split_pairs(inputs_, "--input", "NAME=FILE.npy");
}

std::map<std::string, int64_t> ModelArguments::dimensions() const {
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, text] : split_pairs(dimensions_, "--dim", "NAME=SIZE")) {
    int64_t& size = sizes[name];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || end != text.data() + text.size() || size < 0) {
      throw UsageError(fmt::format("--dim {} expects a whole number of 0 or more, but got '{}'", name, text));
    }
  }
  return sizes;
}

Session ModelArguments::load() const {
  SessionOptions options;
  options.threads = threads_;
  for (const std::string& name : providers_) options.providers.push_back({name});
  return Session(model_, options);
}

}  // namespace turnout::cli
