#include <algorithm>

#include "base/error.h"
#include "compile/signature.h"
#include "onnx/reader.h"
#include "ops/inference.h"
#include "providers/remote/graph_message.h"
#include "providers/remote/protocol.h"
#include "targets.h"

namespace turnout::fuzz {
namespace {

enum class Content : uint8_t { Settings, Error, Values, Graph };

constexpr size_t kWeightBytes = 1 << 16;

std::string message_of(Content content, FunctionRef<void(remote::MessageWriter&)> write) {
  const Descriptor file = create_memory_file(kWeightBytes);
  SharedMemory memory(file.get(), 0);
  remote::MessageWriter message(memory);
  message.put(content);
  write(message);
  return {reinterpret_cast<const char*>(memory.reach(message.size())), message.size()};
}

}  // namespace

void decode_message(Bytes message) {
  Tensor aligned(DataType::UInt8, {std::ssize(message)});
  std::ranges::copy(message, aligned.data<std::byte>());
  remote::MessageReader reader({aligned.data<std::byte>(), message.size()});
  const auto content = reader.take<Content>();
  if (content == Content::Settings) remote::take_settings(reader);
  if (content == Content::Error) remote::take_error(reader);
  if (content == Content::Values) reader.take<std::vector<Value>>();
  if (content == Content::Graph) from_portable(remote::take_graph(reader, create_memory_file(kWeightBytes)));
}

std::vector<std::string> messages_about(Bytes model) {
  using remote::MessageWriter;
  try {
    const Model source = read_model(model);
    for (size_t i = 0; i < source.inputs.size(); ++i) source.graph.inputs()[i]->fact = input_fact(source.inputs[i]);
    infer_graph(source.graph, OnInvalidNode::Throw);
    const PortableGraph graph = to_portable(source.graph);
    std::vector<Value> constants;
    for (const PortableGraph::Value& value : graph.values) {
      if (value.constant != nullptr) constants.emplace_back(value.constant->load());
    }
    const Descriptor weights = create_memory_file(0);
    return {message_of(Content::Graph, [&](MessageWriter& out) { put_graph(out, graph, weights, {}); }),
            message_of(Content::Values, [&](MessageWriter& out) {
              out.put(std::vector{Value(constants), {}});
            })};
  } catch (const Error&) {
    return {message_of(Content::Error, [](MessageWriter& out) { put_error(out); }),
            message_of(Content::Settings, [](MessageWriter& out) {
              put_settings(out, {.options = {{"a", "b"}}});
            })};
  }
}

}  // namespace turnout::fuzz
