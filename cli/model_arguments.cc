#include "model_arguments.h"

#include <fmt/core.h>

#include <fmt/ranges.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <limits>

#include "npy.h"
#include "npz.h"
#include "turnout/error.h"
#include "turnout/tools.h"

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

void add_plugin_option(CLI::App& command) {
  const auto register_all = [](const std::vector<std::string>& plugins) {
    for (const auto& [name, library] : split_pairs(plugins, "--plugin", "NAME=LIBRARY"))
      register_provider_library(name, library);
  };
  command
      .add_option_function<std::vector<std::string>>("--plugin", register_all,
                                                     "Register a provider from a shared library")
      ->type_name("NAME=LIBRARY")
      ->allow_extra_args(false);
}

std::vector<Input> read_named_files(const std::vector<std::string>& arguments, std::string_view option) {
  std::vector<std::string> pairs;
  std::vector<Input> values;
  for (const std::string& argument : arguments) {
    const bool is_archive =
        argument.ends_with(".npz") && (argument.find('=') == std::string::npos || std::filesystem::exists(argument));
    if (!is_archive) pairs.push_back(argument);
    for (const auto& [name, tensor] : is_archive ? read_npz(argument) : std::map<std::string, Tensor>())
      values.push_back({name, tensor});
  }
  for (const auto& [name, path] : split_pairs(pairs, option, "NAME=FILE.npy")) {
    if (!path.ends_with(".npz")) {
      values.push_back({name, path.ends_with(".pb") ? read_tensor_file(path) : read_npy(path)});
      continue;
    }
    const std::map<std::string, Tensor> arrays = read_npz(path);
    const auto found = arrays.size() == 1 ? arrays.begin() : arrays.find(name);
    if (found == arrays.end())
      throw std::runtime_error(fmt::format("{} has {} arrays, and none is named '{}'", path, arrays.size(), name));
    values.push_back({name, found->second});
  }
  return values;
}

// Each option takes one value for each use, so that a list cannot swallow the model's name.
void ModelArguments::add_model_to(CLI::App& command) {
  command.add_option("model", model_, "The .onnx file")->required()->type_name("FILE");
  command.add_option("--dim", dimensions_, "The size of a named dimension of the inputs")
      ->type_name("NAME=SIZE")
      ->allow_extra_args(false);
}

void ModelArguments::add_inputs_to(CLI::App& command) {
  command.add_option("--input", inputs_, "Read inputs from a file; the others are made up")
      ->type_name("NAME=FILE.npy|FILE.npz")
      ->allow_extra_args(false);
  command.add_option("--pin", pins_, "Run the nodes that match 'op:TYPE', or a glob on names, on a listed provider")
      ->type_name("PATTERN=PROVIDER")
      ->allow_extra_args(false);
  add_plugin_option(command);
}

void ModelArguments::add_to(CLI::App& command) {
  add_model_to(command);
  add_inputs_to(command);
  command.add_option("--providers", providers_, "Providers in order of priority (default: the best that works)")
      ->type_name("NAME[:OPTION=VALUE],...")
      ->allow_extra_args(false);
  command.add_option("--threads", threads_, "Threads for a run (default 0: every core)")
      ->type_name("N")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
}

ModelArguments ModelArguments::varied(std::vector<std::string> providers, std::vector<std::string> dimensions,
                                      int threads) const {
  ModelArguments other = *this;
  other.providers_ = std::move(providers);
  other.dimensions_ = std::move(dimensions);
  other.threads_ = threads;
  return other;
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

SessionOptions ModelArguments::options() const {
  SessionOptions options;
  options.threads = threads_;
  try {
    if (!providers_.empty()) options.providers = parse_providers(fmt::format("{}", fmt::join(providers_, ",")));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  for (const std::string& pin : pins_) {
    // A node's name may hold a "=", and a provider's cannot.
    const size_t equals = pin.rfind('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("--pin expects PATTERN=PROVIDER, but got '{}'", pin));
    options.pins.push_back({pin.substr(0, equals), pin.substr(equals + 1)});
  }
  return options;
}

Session ModelArguments::load() const { return Session(model_, options()); }

Placement ModelArguments::explain(const std::vector<std::string>& assumed) const {
  SessionOptions fixed = options();
  fixed.dimensions = dimensions();
  return turnout::explain(model_, fixed, {given_inputs(), assumed});
}

}  // namespace turnout::cli
