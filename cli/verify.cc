// turnout verify: a provider's results against the reference implementations', or against files.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <algorithm>

#include "base/os/atomic_file.h"
#include "commands.h"
#include "inputs.h"
#include "model_arguments.h"
#include "npy.h"
#include "provider_usage.h"
#include "summary.h"
#include "terminal.h"
#include "turnout/tools.h"

namespace turnout::cli {
namespace {

namespace fs = std::filesystem;

struct VerifyArguments {
  ModelArguments model;
  std::vector<std::string> expected;
  std::optional<std::string> data;
  std::optional<double> tolerance;
  std::optional<std::string> reproducer;
  bool json = false;
};

struct Sample {
  std::string source;
  std::vector<Input> inputs;
  std::vector<Input> expected;
  /// The inputs after these are made up.
  size_t given = inputs.size();
};

/// input_0.pb and so on, in the model's order.
std::vector<Input> numbered_files(const fs::path& folder, std::string_view prefix,
                                  const std::vector<ValueInfo>& declared) {
  std::vector<Input> values;
  for (const ValueInfo& info : declared) {
    const fs::path stem = folder / fmt::format("{}_{}", prefix, values.size());
    if (info.is_sequence || info.is_optional || info.key_type != DataType::Undefined)
      throw std::runtime_error(fmt::format("only tensors are read from files, but '{}' is {}", info.name, info.type));
    const fs::path npy = stem.string() + ".npy";
    values.push_back({info.name, fs::exists(npy) ? read_npy(npy) : read_tensor_file(stem.string() + ".pb")});
  }
  return values;
}

std::vector<Sample> samples_in(const fs::path& folder, const Session& session) {
  std::vector<fs::path> sets;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("test_data_set_")) sets.push_back(entry.path());
  }
  std::ranges::sort(sets);
  if (sets.empty()) sets.push_back(folder);
  std::vector<Sample> samples;
  samples.reserve(sets.size());
  for (const fs::path& set : sets)
    samples.push_back({set.string(), numbered_files(set, "input", session.inputs()),
                       numbered_files(set, "output", session.outputs())});
  return samples;
}

Sample sample_from_arguments(const VerifyArguments& arguments, const Session& session) {
  const std::vector<Input> given = arguments.model.given_inputs();
  Sample sample = {"the given files", gather_inputs(session, given, arguments.model.dimensions()),
                   read_named_files(arguments.expected, "--expect"), given.size()};
  if (!sample.expected.empty()) return sample;
  sample.source = "the CPU's reference implementations";
  const Session plain(arguments.model.path(),
                      {.providers = {{"cpu", {{"plain", "1"}}}}, .optimization = OptimizationLevel::None});
  for (Value& value : run_with_made_up(plain, sample.inputs, sample.given))
    sample.expected.push_back({plain.outputs()[sample.expected.size()].name, std::move(value)});
  return sample;
}

Json json_of(const Difference& difference, std::optional<double> tolerance) {
  return {{"agrees", difference.is_within(tolerance)},
          {"error", difference.error},
          {"tolerance", tolerance.value_or(difference.usual_tolerance)},
          {"mismatch", difference.mismatch}};
}

void write_reproducer(const fs::path& folder, const WrongNode& wrong) {
  const fs::path set = folder / "test_data_set_0";
  fs::create_directories(set);
  replace_file(folder / "model.onnx", {wrong.model});
  for (size_t i = 0; i < wrong.inputs.size(); ++i)
    write_npy(set / fmt::format("input_{}.npy", i), wrong.inputs[i].value.tensor());
  for (size_t i = 0; i < wrong.expected.size(); ++i)
    write_npy(set / fmt::format("output_{}.npy", i), wrong.expected[i].value.tensor());
}

Json blame(const VerifyArguments& arguments, const SessionOptions& options, const Sample& sample) {
  show_progress("looking for the first wrong node");
  const std::optional<WrongNode> wrong =
      find_wrong_node(arguments.model.path(), options, sample.inputs, arguments.tolerance);
  show_progress("");
  if (!wrong) return nullptr;
  Json node = {{"name", wrong->name}, {"op_type", wrong->op_type}, {"alone", wrong->is_wrong_alone}};
  node.update(json_of(wrong->difference, arguments.tolerance));
  if (!arguments.reproducer) return node;
  write_reproducer(*arguments.reproducer, *wrong);
  node["reproducer"] = *arguments.reproducer;
  return node;
}

std::string finding_of(const Json& entry) {
  std::string mismatch = entry["mismatch"];
  if (!mismatch.empty()) return mismatch;
  if (entry["tolerance"] == 0) return entry["agrees"] == true ? "equal" : "not equal";
  return fmt::format("relative error {:.1e}, tolerance {:.0e}", entry["error"].get<double>(),
                     entry["tolerance"].get<double>());
}

void print_verdict(const Json& report) {
  fmt::print("ran {}\n", report["ran"].get<std::string>());
  bool is_random = false;
  for (const Json& output : report["outputs"]) {
    if (output.contains("random_nodes")) {
      is_random = true;
      fmt::print("RANDOM {} cannot be compared, since it depends on {}\n", printable(output["name"]),
                 printable(fmt::to_string(fmt::join(output["random_nodes"].get<std::vector<std::string>>(), ", "))));
      continue;
    }
    fmt::print("{}  {} against {}: {}\n",
               output["agrees"] == true ? painted("ok   ", Colour::Green) : painted("WRONG", Colour::Red),
               printable(output["name"]), output["against"].get<std::string>(), finding_of(output));
  }
  if (report["agrees"] == true) {
    if (is_random) fmt::print("Every other node agrees with the reference implementations, given their inputs.\n");
    return;
  }
  const Json& node = report["first_wrong_node"];
  if (node.is_null()) {
    fmt::print(
        "Every node agrees with the reference implementations. So the model amplifies rounding, or "
        "the expected values are of another model.\n");
    return;
  }
  fmt::print("The first node that goes wrong {} is {} '{}': {}\n",
             node["alone"] == true ? "on right inputs" : "(though only together with those before it)",
             node["op_type"].get<std::string>(), printable(node["name"]), finding_of(node));
  if (node.contains("reproducer"))
    fmt::print("To see it again: turnout verify {0}/model.onnx --data {0}, with the same providers\n",
               node["reproducer"].get<std::string>());
}

void verify(const VerifyArguments& arguments) {
  SessionOptions options = arguments.model.options();
  // A failover would pass the CPU's results off as the provider's.
  options.failover = false;
  const Session session(arguments.model.path(), options);
  const std::vector<Sample> samples =
      arguments.data ? samples_in(*arguments.data, session) : std::vector{sample_from_arguments(arguments, session)};

  Json report = {
      {"version", 1}, {"agrees", true}, {"ran", ""}, {"outputs", Json::array()}, {"first_wrong_node", nullptr}};
  const auto random = random_outputs(arguments.model.path(), options);
  const Sample* failed = nullptr;
  const Sample* undecided = nullptr;
  for (const Sample& sample : samples) {
    std::vector<std::string> names;
    for (const Input& output : sample.expected) names.push_back(output.name);
    std::vector<Value> results = run_with_made_up(session, sample.inputs, sample.given, names);
    if (session.placement().is_measuring) {
      let_it_settle(session, sample.inputs);
      results = session.run(sample.inputs, names);
    }
    for (size_t i = 0; i < names.size(); ++i) {
      Json entry = {{"name", names[i]}, {"against", sample.source}};
      entry.update(json_of(difference_between(results[i], sample.expected[i].value), arguments.tolerance));
      if (entry["agrees"] == false && random.contains(names[i])) {
        entry.update({{"agrees", nullptr}, {"random_nodes", random.at(names[i])}});
        undecided = &sample;
      }
      if (entry["agrees"] == false && failed == nullptr) failed = &sample;
      report["outputs"].push_back(std::move(entry));
    }
  }
  report["ran"] = where_it_ran(session);
  // Where chance hides the outputs, the nodes are checked one by one instead.
  if (const Sample* suspect = failed != nullptr ? failed : undecided)
    report["first_wrong_node"] = blame(arguments, options, *suspect);
  report["agrees"] = failed == nullptr && report["first_wrong_node"].is_null();
  arguments.json ? fmt::print("{}\n", dump(report, 2)) : print_verdict(report);
  if (report["agrees"] == false) throw std::runtime_error("the outputs differ");
}

}  // namespace

void add_verify_command(CLI::App& app) {
  const auto arguments = std::make_shared<VerifyArguments>();
  CLI::App& command =
      *app.add_subcommand("verify", "Check a provider's results, and name the first node that is wrong");
  arguments->model.add_to(command);
  command
      .add_option("--expect", arguments->expected,
                  "Compare with these outputs (default: the CPU's reference implementations)")
      ->type_name("NAME=FILE.npy|FILE.npz")
      ->allow_extra_args(false);
  command.add_option("--data", arguments->data, "Take inputs and outputs from test_data_set_* folders")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""))
      ->excludes("--expect", "--input", "--dim");
  command.add_option("--tolerance", arguments->tolerance, "The relative error that floats may have (default: by type)")
      ->type_name("ERROR")
      ->check(CLI::NonNegativeNumber.description(""))
      ->check(
          [](const std::string& text) { return std::isnan(std::strtod(text.c_str(), nullptr)) ? "not a number" : ""; });
  command.add_option("--reproducer", arguments->reproducer, "Write the wrong node as a model, with its data")
      ->type_name("DIR");
  command.add_flag("--json", arguments->json, "Print the findings as JSON");
  command.footer(
      "Examples:\n  turnout verify model.onnx --providers gpu,cpu --input inputs.npz --reproducer bug\n"
      "  turnout verify resnet/model.onnx --providers gpu --data resnet");
  command.callback([arguments] { verify(*arguments); });
}

}  // namespace turnout::cli
