#include "providers/openvino/compiler.h"

#include <cstring>
#include <mutex>

#include "base/error.h"
#include "providers/openvino/api.h"

namespace turnout::openvino {
namespace {

/// One run at a time. It reads the inputs in place.
class Request {
 public:
  Request(const Handle& model, std::span<const Tensor> inputs, std::span<const Tensor> outputs)
      : handle_(api_.make(ProviderCause::Compile, api_.ov_infer_request_free,
                          api_.ov_compiled_model_create_infer_request, model.get())),
        inputs_(ports_of(api_.ov_infer_request_get_input_tensor_by_index, inputs)) {
    // Only for its checks.
    ports_of(api_.ov_infer_request_get_output_tensor_by_index, outputs);
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    attach(inputs);
    api_.check(api_.ov_infer_request_infer(handle_.get()), ProviderCause::Lost);
    // Outputs cannot be attached too: where OpenVINO optimises all nodes away, one would replace its input.
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Handle result = api_.make(ProviderCause::Lost, api_.ov_tensor_free,
                                      api_.ov_infer_request_get_output_tensor_by_index, handle_.get(), i);
      void* data = nullptr;
      api_.check(api_.ov_tensor_data(result.get(), &data), ProviderCause::Lost);
      std::memcpy(outputs[i].data(), data, outputs[i].byte_size());
    }
  }

 private:
  struct Port {
    /// Asked for, since the numbers of the types have changed between releases.
    int type = 0;
    Shape shape;
    const void* attached = nullptr;
  };

  std::vector<Port> ports_of(int (*get)(const void*, size_t, void**), std::span<const Tensor> tensors) const {
    std::vector<Port> ports(tensors.size());
    for (size_t i = 0; i < ports.size(); ++i) {
      const Handle own = api_.make(ProviderCause::Compile, api_.ov_tensor_free, get, handle_.get(), i);
      size_t bytes = 0;
      Sizes shape = {};
      api_.check(api_.ov_tensor_get_element_type(own.get(), &ports[i].type), ProviderCause::Compile);
      api_.check(api_.ov_tensor_get_byte_size(own.get(), &bytes), ProviderCause::Compile);
      ports[i].shape = tensors[i].shape();
      // The call fails for a scalar.
      if (api_.ov_tensor_get_shape(own.get(), &shape) == 0 && shape.sizes != nullptr) {
        ports[i].shape.assign(shape.sizes, shape.sizes + shape.rank);
        api_.ov_shape_free(&shape);
      }
      if (bytes == tensors[i].byte_size() && (ports[i].shape == tensors[i].shape() || tensors[i].size() == 1)) continue;
      throw ProviderError(
          ProviderCause::Compile,
          fmt::format("OpenVINO makes {} bytes of shape {} of what should be {} of shape {}", bytes,
                      to_string(ports[i].shape), type_name(tensors[i].type()), to_string(tensors[i].shape())));
    }
    return ports;
  }

  void attach(std::span<const Tensor> tensors) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Port& port = inputs_[i];
      if (port.attached == tensors[i].data()) continue;
      const Handle view =
          api_.make(ProviderCause::Lost, api_.ov_tensor_free, api_.ov_tensor_create_from_host_ptr, port.type,
                    Sizes{std::ssize(port.shape), port.shape.data()}, const_cast<void*>(tensors[i].data()));
      api_.check(api_.ov_infer_request_set_input_tensor_by_index(handle_.get(), i, view.get()), ProviderCause::Lost);
      port.attached = tensors[i].data();
    }
  }

  const Api& api_ = Api::get();
  Handle handle_;
  std::vector<Port> inputs_;
};

class CompiledModel final : public compiled::Executable {
 public:
  explicit CompiledModel(Handle model) : model_(std::move(model)) {}

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) override {
    std::unique_ptr<Request> request = take_idle();
    if (request == nullptr) request = std::make_unique<Request>(model_, inputs, outputs);
    request->run(inputs, outputs);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(request));
  }

  void save(const std::string& path) override {
    const Api& api = Api::get();
    api.check(api.ov_compiled_model_export_model(model_.get(), path.c_str()), ProviderCause::Compile);
  }

 private:
  std::unique_ptr<Request> take_idle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Request> request = std::move(idle_.back());
    idle_.pop_back();
    return request;
  }

  Handle model_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Request>> idle_;
};

class Core final : public compiled::Compiler {
 public:
  Core(std::string device, const std::map<std::string, std::string>& properties)
      : device_(std::move(device)), core_(api_.create_core()) {
    identity_ = fmt::format("OpenVINO {} {}", api_.version(), device_);
    for (const char* key : {"FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "OPTIMIZATION_CAPABILITIES"})
      identity_ += " " + api_.property(core_, device_, key);
    // On the core, since importing takes none.
    for (const auto& [key, value] : properties) {
      api_.check(api_.ov_core_set_property(core_.get(), device_.c_str(), key.c_str(), value.c_str()),
                 ProviderCause::Unavailable);
      identity_ += fmt::format(" {}={}", key, value);
    }
  }

  std::string identity() const override { return identity_; }

  std::unique_ptr<compiled::Executable> compile(std::string_view onnx) override {
    const Handle model =
        api_.make(ProviderCause::Compile, api_.ov_model_free, api_.ov_core_read_model_from_memory_buffer, core_.get(),
                  onnx.data(), onnx.size(), nullptr);
    return std::make_unique<CompiledModel>(api_.make(ProviderCause::Compile, api_.ov_compiled_model_free,
                                                     api_.ov_core_compile_model, core_.get(), model.get(),
                                                     device_.c_str(), size_t{0}));
  }

  std::unique_ptr<compiled::Executable> load(std::string_view saved) override {
    return std::make_unique<CompiledModel>(api_.make(ProviderCause::Compile, api_.ov_compiled_model_free,
                                                     api_.ov_core_import_model, core_.get(), saved.data(), saved.size(),
                                                     device_.c_str()));
  }

 private:
  const Api& api_ = Api::get();
  std::string device_;
  Handle core_;
  std::string identity_;
};

}  // namespace

std::unique_ptr<compiled::Compiler> open_compiler(std::string device,
                                                  const std::map<std::string, std::string>& properties) {
  return std::make_unique<Core>(std::move(device), properties);
}

}  // namespace turnout::openvino
