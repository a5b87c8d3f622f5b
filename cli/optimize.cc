// turnout optimize: the simplified and fused model, as ONNX.

#include <fmt/core.h>

#include <CLI/App.hpp>

#include "commands.h"
#include "model_arguments.h"
#include "summary.h"
#include "terminal.h"
#include "turnout/tools.h"

namespace turnout::cli {
namespace {

struct OptimizeArguments {
  ModelArguments model;
  std::string output;
  OptimizeOptions how;
  bool json = false;
};

void optimize_model(const OptimizeArguments& arguments) {
  const OptimizeReport report =
      optimize(arguments.model.path(), arguments.output, {.dimensions = arguments.model.dimensions()}, arguments.how);
  if (arguments.json) {
    const Json data_file = report.data_file.empty() ? Json() : Json(report.data_file.string());
    fmt::print("{}\n",
               dump({{"version", 1}, {"before", report.before}, {"after", report.after}, {"data_file", data_file}}, 2));
    return;
  }
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  std::pair<int64_t, int64_t> total;
  for (const auto& [name, count] : report.before) total.first += counts[name].first = count;
  for (const auto& [name, count] : report.after) total.second += counts[name].second = count;
  std::vector<std::vector<std::string>> rows = {{"operator", "before", "after"}};
  for (const auto& [name, pair] : counts)
    rows.push_back({name, std::to_string(pair.first), std::to_string(pair.second)});
  rows.push_back({"all", std::to_string(total.first), std::to_string(total.second)});
  fmt::print("{}wrote {}{}{}\n", format_table(rows, 1), arguments.output, report.data_file.empty() ? "" : " and ",
             report.data_file.string());
}

}  // namespace

void add_optimize_command(CLI::App& app) {
  const auto arguments = std::make_shared<OptimizeArguments>();
  CLI::App& command = *app.add_subcommand("optimize", "Write the simplified and fused model as standard ONNX");
  arguments->model.add_model_to(command);
  command.add_option("-o,--output", arguments->output, "The file to write")->required()->type_name("FILE");
  command.add_flag("--fp16-weights", arguments->how.half_weights, "Store large float32 weights as float16");
  command
      .add_option("--data-file", arguments->how.data_file,
                  "Keep the weights in this file beside it (default: only past 2 GB)")
      ->type_name("NAME");
  command.add_flag("--json", arguments->json, "Print the counts as JSON");
  command.footer(
      "Examples:\n  turnout optimize model.onnx -o small.onnx --fp16-weights\n  turnout optimize model.onnx -o "
      "fixed.onnx --dim batch=1");
  command.callback([arguments] { optimize_model(*arguments); });
}

}  // namespace turnout::cli
