#include "providers/remote/graph_message.h"

#include "base/error.h"
#include "base/memory.h"

namespace turnout::remote {
namespace {

enum class ConstantPlace : uint8_t { None, Message, File };

class GraphWriter {
 public:
  GraphWriter(MessageWriter& message, int weights, Weights policy)
      : message_(message), weights_(weights), policy_(policy) {}

  void put(const PortableGraph& graph) {
    message_.put(graph.values.size());
    for (const PortableGraph::Value& value : graph.values) {
      put_all(value.name, value.type, value.is_sequence, value.is_optional, value.shape.has_value(),
              value.shape.value_or(Shape()), value.constant, value.is_map);
    }
    message_.put(graph.nodes.size());
    for (const PortableGraph::Node& node : graph.nodes) {
      put_all(node.name, node.domain, node.op_type, node.opset, node.inputs, node.outputs, node.is_shape_arithmetic,
              node.attributes.size());
      for (const auto& [name, attribute] : node.attributes) {
        put_all(name, attribute.index());
        std::visit([this](const auto& content) { put(content); }, attribute);
      }
    }
    put_all(graph.inputs, graph.outputs, graph.typical_sizes);
    grow_memory_file(weights_, end_);
  }

 private:
  template <typename... Items>
  void put_all(const Items&... items) {
    (put(items), ...);
  }

  template <typename Item>
  void put(const Item& item) {
    message_.put(item);
  }

  void put(const ValueInfo& type) { put_all(type.type, type.element_type, type.is_sequence, type.is_optional); }

  void put(const ConstantPtr& constant) {
    if (constant == nullptr) return put(ConstantPlace::None);
    if (constant->size() <= Constant::kSmall || constant->type() == DataType::String)
      return put_all(ConstantPlace::Message, constant->load());
    const size_t bytes = Tensor::borrow(constant->type(), constant->shape(), nullptr).byte_size();
    put_all(ConstantPlace::File, constant->type(), constant->shape(), end_, bytes);
    if (policy_ == Weights::Sent)
      constant->read_in_place([&](const std::byte* elements) { write_memory_file(weights_, end_, {elements, bytes}); });
    end_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }

  MessageWriter& message_;
  int weights_;
  Weights policy_;
  size_t end_ = 0;
};

class GraphReader {
 public:
  GraphReader(MessageReader& message, Descriptor weights)
      : message_(message), weights_(std::make_shared<const MappedFile>(weights.release(), "the shared weights")) {}

  PortableGraph take_graph() {
    PortableGraph graph;
    for (size_t count = message_.take_count(); count != 0; --count) {
      PortableGraph::Value& value = graph.values.emplace_back();
      bool has_shape = false;
      Shape shape;
      take_all(value.name, value.type, value.is_sequence, value.is_optional, has_shape, shape, value.constant,
               value.is_map);
      if (has_shape) value.shape = std::move(shape);
    }
    for (size_t count = message_.take_count(); count != 0; --count) {
      PortableGraph::Node& node = graph.nodes.emplace_back();
      take_all(node.name, node.domain, node.op_type, node.opset, node.inputs, node.outputs, node.is_shape_arithmetic);
      for (size_t left = message_.take_count(); left != 0; --left) {
        PlainAttribute& attribute = node.attributes[message_.take<std::string>()];
        take_attribute(attribute, message_.take<size_t>());
      }
    }
    take_all(graph.inputs, graph.outputs, graph.typical_sizes);
    return graph;
  }

 private:
  template <typename... Items>
  void take_all(Items&... items) {
    (take(items), ...);
  }

  template <typename Item>
  void take(Item& item) {
    item = message_.take<Item>();
  }

  void take(DataType& type) { type = data_type_from_onnx(message_.take<int32_t>()).value_or(DataType::Undefined); }
  void take(ValueInfo& type) { take_all(type.type, type.element_type, type.is_sequence, type.is_optional); }

  void take(ConstantPtr& constant) {
    const auto place = message_.take<ConstantPlace>();
    if (place == ConstantPlace::Message) constant = std::make_shared<const Constant>(message_.take<Tensor>());
    if (place != ConstantPlace::File) return;
    DataType type = {};
    Shape shape;
    size_t offset = 0;
    size_t bytes = 0;
    take_all(type, shape, offset, bytes);
    const std::span<const std::byte> all = weights_->bytes();
    require(offset <= all.size() && bytes <= all.size() - offset, ErrorCode::InvalidProtobuf, "a weight is not shared");
    constant = std::make_shared<const Constant>(type, std::move(shape), all.subspan(offset, bytes), weights_);
  }

  template <size_t kIndex = 0>
  void take_attribute(PlainAttribute& attribute, size_t index) {
    if constexpr (kIndex == std::variant_size_v<PlainAttribute>) {
      fail(ErrorCode::InvalidProtobuf, "an attribute is of no kind");
    } else {
      index == kIndex ? take(attribute.emplace<kIndex>()) : take_attribute<kIndex + 1>(attribute, index);
      const auto* tensor = std::get_if<ConstantPtr>(&attribute);
      require(tensor == nullptr || *tensor != nullptr, ErrorCode::InvalidProtobuf, "an attribute has no tensor");
    }
  }

  MessageReader& message_;
  std::shared_ptr<const MappedFile> weights_;
};

}  // namespace

void put_graph(MessageWriter& message, const PortableGraph& graph, const Descriptor& weights, Weights policy) {
  GraphWriter(message, weights.get(), policy).put(graph);
}

PortableGraph take_graph(MessageReader& message, Descriptor weights) {
  return GraphReader(message, std::move(weights)).take_graph();
}

}  // namespace turnout::remote
