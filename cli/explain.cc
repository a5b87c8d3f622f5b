// turnout explain: where each node of a model would run, and why.

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <optional>

#include "base/os/atomic_file.h"
#include "commands.h"
#include "model_arguments.h"

namespace turnout::cli {
namespace {

struct ExplainArguments {
  ModelArguments model;
  std::vector<std::string> assumed;
  bool nodes = false;
  bool json = false;
  std::optional<std::string> html;
};

void explain_model(const ExplainArguments& arguments) {
  const Placement placement = arguments.model.explain(arguments.assumed);
  if (arguments.html) replace_file(*arguments.html, {placement.to_html()});
  fmt::print("{}\n", arguments.json ? placement.to_json() : placement.to_text(arguments.nodes));
}

}  // namespace

void add_explain_command(CLI::App& app) {
  const auto arguments = std::make_shared<ExplainArguments>();
  CLI::App& command = *app.add_subcommand("explain", "Show where each node of a model would run, and why");
  arguments->model.add_to(command);
  command.add_option("--assume", arguments->assumed, "Place as on a machine where these providers have a GPU")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_flag("--nodes", arguments->nodes, "List every node and every copy");
  command.add_flag("--json", arguments->json, "Print the whole placement as JSON");
  command.add_option("--html", arguments->html, "Also write a page that draws the graph")->type_name("FILE");
  command.footer(
      "Examples:\n  turnout explain model.onnx --providers gpu,cpu --html placement.html\n"
      "  turnout explain model.onnx --providers gpu --assume gpu");
  command.callback([arguments] { explain_model(*arguments); });
}

}  // namespace turnout::cli
