#include "providers/gpu/migraphx/compiler.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/os/shared_memory.h"
#include "onnx/writer.h"
#include "providers/gpu/fork_guard.h"
#include "providers/gpu/hip/api.h"
#include "providers/gpu/migraphx/api.h"

namespace turnout::gpu::migraphx {
namespace {

constexpr Task kCompiling = {ProviderCause::Compile, "compiling"};
constexpr Task kFiling = {ProviderCause::Compile, "saving or loading a program"};
constexpr Task kRunning = {ProviderCause::Lost, "running"};

/// MIGraphX works on the thread's current HIP device. The thread gets its own back.
class OnDevice {
 public:
  explicit OnDevice(int ordinal) {
    hip_.check(hip_.current_device(&previous_), "selecting the device");
    hip_.check(hip_.select_device(ordinal), "selecting the device");
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { hip_.select_device(previous_); }

 private:
  const hip::Api& hip_ = hip::Api::get();
  int previous_ = 0;
};

Handle file_options() {
  const Api& api = Api::get();
  return {kFiling.ask(api.file_options_create), api.file_options_destroy};
}

std::span<const size_t> list_of(int (*call)(const size_t**, size_t*, const void*), const void* shape) {
  const size_t* numbers = nullptr;
  size_t count = 0;
  kRunning.check(call(&numbers, &count, shape));
  return {numbers, count};
}

/// A result may be transposed or broadcast, and a scalar has one axis.
void copy_result(const void* argument, Tensor& target) {
  const Api& api = Api::get();
  const void* shape = kRunning.ask(api.argument_shape, argument);
  const std::span<const size_t> lengths = list_of(api.shape_lengths, shape);
  const std::span<const size_t> strides = list_of(api.shape_strides, shape);
  const size_t width = element_size(target.type());
  size_t count = 1;
  size_t extent = 1;
  bool is_dense = true;
  for (size_t axis = lengths.size(); axis-- > 0;) {
    is_dense &= lengths[axis] == 1 || strides[axis] == count;
    count *= lengths[axis];
    extent += (lengths[axis] - 1) * strides[axis];
  }
  if (count * width != target.byte_size() || kRunning.ask(api.shape_bytes, shape) != extent * width)
    throw ProviderError(ProviderCause::Compile, "MIGraphX gave a result of another type or size than the model's");
  const char* source = kRunning.ask(api.argument_buffer, argument);
  if (is_dense) {
    std::memcpy(target.data(), source, target.byte_size());
    return;
  }
  for (size_t index = 0; index < count; ++index) {
    size_t offset = 0;
    for (size_t axis = lengths.size(), rest = index; axis-- > 0; rest /= lengths[axis])
      offset += rest % lengths[axis] * strides[axis];
    std::memcpy(target.data<char>() + index * width, source + offset * width, width);
  }
}

class CompiledProgram final : public compiled::Executable {
 public:
  CompiledProgram(Handle program, int ordinal)
      : ordinal_(ordinal),
        program_(std::move(program)),
        shapes_(kCompiling.ask(api_.program_get_parameter_shapes, program_.get()),
                api_.program_parameter_shapes_destroy),
        names_(kCompiling.ask(api_.program_parameter_shapes_size, shapes_.get())) {
    if (!names_.empty()) kCompiling.check(api_.program_parameter_shapes_names(names_.data(), shapes_.get()));
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) override {
    // A program has one stream and one scratch buffer.
    const std::lock_guard lock(running_);
    const OnDevice selected(ordinal_);
    const Handle parameters(kRunning.ask(api_.program_parameters_create), api_.program_parameters_destroy);
    for (size_t i = 0; i < inputs.size(); ++i) add_input(parameters, written_input_name(i), inputs[i]);
    const Handle results(kRunning.ask(api_.program_run, program_.get(), parameters.get()), api_.arguments_destroy);
    if (kRunning.ask(api_.arguments_size, results.get()) != outputs.size())
      throw ProviderError(ProviderCause::Compile, "MIGraphX gave another number of results than the model has");
    for (size_t i = 0; i < outputs.size(); ++i)
      copy_result(kRunning.ask(api_.arguments_get, results.get(), i), outputs[i]);
  }

  void save(const std::string& path) override {
    const OnDevice selected(ordinal_);
    kFiling.check(api_.save(program_.get(), path.c_str(), file_options().get()));
  }

 private:
  /// It takes the program's own shape, since the numbers of the types have changed between releases.
  void add_input(const Handle& parameters, const std::string& name, const Tensor& input) const {
    if (std::ranges::none_of(names_, [&name](const char* wanted) { return name == wanted; })) return;
    const void* shape = kRunning.ask(api_.program_parameter_shapes_get, shapes_.get(), name.c_str());
    if (kRunning.ask(api_.shape_bytes, shape) != input.byte_size())
      throw ProviderError(ProviderCause::Compile, "MIGraphX wants an input of another type or size than the model's");
    const Handle argument(kRunning.ask(api_.argument_create, shape, const_cast<void*>(input.data())),
                          api_.argument_destroy);
    kRunning.check(api_.program_parameters_add(parameters.get(), name.c_str(), argument.get()));
  }

  const Api& api_ = Api::get();
  int ordinal_;
  Handle program_;
  Handle shapes_;
  /// They point into `shapes_`. An input that it has optimised away is not among them.
  std::vector<const char*> names_;
  std::mutex running_;
};

class GpuTarget final : public compiled::Compiler {
 public:
  GpuTarget(DeviceInfo device, bool uses_halves) : device_(std::move(device)), uses_halves_(uses_halves) {}

  std::string identity() const override {
    return fmt::format("MIGraphX {} {} {} {} fp16={}", api_.release(), hip::Api::get().release_number, device_.name,
                       device_.memory, uses_halves_);
  }

  std::unique_ptr<compiled::Executable> compile(std::string_view onnx) override {
    const OnDevice selected(device_.id);
    const Handle parsing(kCompiling.ask(api_.onnx_options_create), api_.onnx_options_destroy);
    Handle program(kCompiling.ask(api_.parse_onnx_buffer, onnx.data(), onnx.size(), parsing.get()),
                   api_.program_destroy);
    if (uses_halves_) kCompiling.check(api_.quantize_fp16(program.get()));
    const Handle target(kCompiling.ask(api_.target_create, "gpu"), api_.target_destroy);
    const Handle options(kCompiling.ask(api_.compile_options_create), api_.compile_options_destroy);
    // With this it takes and gives host memory.
    kCompiling.check(api_.compile_options_set_offload_copy(options.get(), true));
    // On by default, it would approximate GELU.
    kCompiling.check(api_.compile_options_set_fast_math(options.get(), false));
    kCompiling.check(api_.program_compile(program.get(), target.get(), options.get()));
    return std::make_unique<CompiledProgram>(std::move(program), device_.id);
  }

  std::unique_ptr<compiled::Executable> load(std::string_view saved) override {
    const OnDevice selected(device_.id);
    const MemoryFile file(saved);
    Handle program(kFiling.ask(api_.load, file.path().c_str(), file_options().get()), api_.program_destroy);
    return std::make_unique<CompiledProgram>(std::move(program), device_.id);
  }

 private:
  const Api& api_ = Api::get();
  DeviceInfo device_;
  bool uses_halves_;
};

}  // namespace

std::unique_ptr<compiled::Compiler> open_compiler(const DeviceInfo& device, bool uses_halves) {
  require_not_forked();
  watch_for_forks();
  if (!Api::get().is_usable() || !hip::Api::get().is_usable())
    throw ProviderError(ProviderCause::Unavailable, "MIGraphX's library can no longer be opened");
  if (const ProviderStatus status = hip::Api::get().discover(); !status.usable)
    throw ProviderError(ProviderCause::Unavailable, status.reason);
  return std::make_unique<GpuTarget>(device, uses_halves);
}

}  // namespace turnout::gpu::migraphx
