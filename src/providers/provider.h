#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "turnout/options.h"
#include "turnout/value.h"

namespace turnout {

/// The state of one run at a time. After an error it can run again.
class Instance {
 public:
  virtual ~Instance() = default;
  /// Takes the graph's inputs in order. The results share memory with nothing.
  virtual std::vector<Value> run(std::vector<Value> inputs, const RunOptions* options) = 0;
};

/// A compiled graph. It is immutable, so any number of its instances run at once; it must outlive them.
class Program {
 public:
  virtual ~Program() = default;
  virtual std::unique_ptr<Instance> instantiate() const = 0;
};

struct Claim {
  bool accepted = true;
  /// Why not.
  std::string reason;
};

struct CompileOptions {
  int threads = 1;
  /// Whether nodes may be fused.
  bool fuse = true;
};

/// Every kind of hardware, the CPU included, is reached through this.
class Provider {
 public:
  virtual ~Provider() = default;

  /// Answers for each of the graph's nodes, in order, with its regions. It should not touch a device.
  virtual std::vector<Claim> claim(const Graph& graph) const = 0;
  /// Takes a graph of standard operators that it has claimed, with its facts. Layout, fusion and packing are its own
  /// affair. The program holds all its weights, and never reads the model's file.
  virtual std::unique_ptr<Program> compile(Graph graph, const CompileOptions& options) const = 0;
};

}  // namespace turnout
