// turnout run: one run of a model, from .npy files to a summary and .npy files.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>

#include "commands.h"
#include "inputs.h"
#include "model_arguments.h"
#include "output_files.h"
#include "summary.h"

namespace turnout::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> outputs;
  std::optional<std::string> output_dir;
  bool json = false;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Also writes the value's tensors, if there is a folder for them.
Json report_value(const std::string& name, const Value& value, OutputFolder* folder) {
  Json report = {{"name", name}, {"type", value.is_sequence() ? "sequence" : "none"}};
  if (value.is_tensor()) {
    report.update(summarize(value.tensor()));
    if (folder != nullptr) report["file"] = folder->write(name, value.tensor()).string();
  } else if (value.is_map()) {
    report["type"] = "map";
    report["elements"] = {report_value(name + ".keys", value.map().keys, folder),
                          report_value(name + ".values", value.map().values, folder)};
  } else if (value.is_sequence()) {
    Json& elements = report["elements"] = Json::array();
    for (const Value& element : value.sequence()) {
      elements.push_back(report_value(fmt::format("{}.{}", name, elements.size()), element, folder));
    }
  }
  return report;
}

void print_value(const Json& report, size_t indent) {
  std::string line = std::string(indent, ' ') + report["name"].get<std::string>() + ": ";
  if (report.contains("shape")) {
    line += describe(report);
  } else {
    line += report.contains("elements") ? fmt::format("sequence of {}", report["elements"].size()) : "none";
  }
  if (report.value("made_up", false)) line += "  (made up)";
  if (report.contains("file")) line += "  -> " + report["file"].get<std::string>();
  fmt::print("{}\n", line);
  for (const Json& element : report.value("elements", Json::array())) print_value(element, indent + 2);
}

void print_report(const Json& report) {
  for (const char* section : {"inputs", "outputs"}) {
    fmt::print("{}\n", section);
    for (const Json& value : report[section]) print_value(value, 2);
  }
  const auto providers = report["ran_on"].get<std::vector<std::string>>();
  fmt::print("loaded in {:.1f} ms, ran in {:.1f} ms{}{}\n", report["load_ms"].get<double>(),
             report["run_ms"].get<double>(), providers.empty() ? "" : " on ", fmt::join(providers, ", "));
}

void run(const RunArguments& arguments) {
  const std::vector<Input> given = arguments.model.given_inputs();
  const auto dimensions = arguments.model.dimensions();
  Json report = {{"version", 1},
                 {"providers", Json::array()},
                 {"ran_on", Json::array()},
                 {"inputs", Json::array()},
                 {"outputs", Json::array()}};

  const Clock::time_point load_start = Clock::now();
  const Session session = arguments.model.load();
  report["load_ms"] = milliseconds_since(load_start);

  const std::vector<Input> inputs = gather_inputs(session, given, dimensions);
  std::vector<std::string> names = arguments.outputs;
  if (names.empty()) {
    for (const ValueInfo& info : session.outputs()) names.push_back(info.name);
  }
  const Clock::time_point run_start = Clock::now();
  const std::vector<Value> outputs = run_with_made_up(session, inputs, given.size(), names);
  report["run_ms"] = milliseconds_since(run_start);

  for (const ProviderChoice& provider : session.providers()) report["providers"].push_back(provider.name);
  for (const ProviderHealth& provider : session.health()) {
    if (provider.runs != 0) report["ran_on"].push_back(provider.name);
  }
  for (const Input& input : inputs) {
    report["inputs"].emplace_back(report_value(input.name, input.value, nullptr))["made_up"] =
        std::ranges::count(given, input.name, &Input::name) == 0;
  }
  const auto folder = arguments.output_dir ? std::make_unique<OutputFolder>(*arguments.output_dir) : nullptr;
  for (size_t index = 0; index < outputs.size(); ++index) {
    report["outputs"].push_back(report_value(names[index], outputs[index], folder.get()));
  }

  if (arguments.json) {
    fmt::print("{}\n", dump(report, 2));
  } else {
    print_report(report);
  }
}

}  // namespace

void add_run_command(CLI::App& app) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = *app.add_subcommand("run", "Run a model once and summarise its outputs");
  arguments->model.add_to(command);
  command.add_option("--output", arguments->outputs, "An output to return (default: all)")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--output-dir", arguments->output_dir, "Write each output to DIR/NAME.npy")->type_name("DIR");
  command.add_flag("--json", arguments->json, "Print the summary as JSON");
  command.footer(
      "Examples:\n  turnout run model.onnx --dim batch=8\n  turnout run model.onnx --input image=cat.npy --output-dir "
      "results");
  command.callback([arguments] { run(*arguments); });
}

}  // namespace turnout::cli
