#include "kernels/gpu/observed_device.h"

#include <cstdlib>

#include "providers/gpu/opencl/opencl_provider.h"

namespace turnout::testing {
namespace {

const ProviderStatus& opencl_status() {
  static const ProviderStatus status = [] {
    // PoCL keeps a cache of its own, by default in the user's folder.
    setenv("POCL_CACHE_DIR", TURNOUT_POCL_CACHE, 0);
    return gpu::opencl::probe();
  }();
  return status;
}

struct ObservedFunction final : gpu::Function {
  ObservedFunction(std::unique_ptr<gpu::Function> real, gpu::Source source)
      : real(std::move(real)), source(std::move(source)) {}
  std::string binary() const override { return real->binary(); }

  std::unique_ptr<gpu::Function> real;
  gpu::Source source;
};

}  // namespace

void OnOpenCl::SetUp() {
  if (!opencl_status().usable) lack(opencl_status().reason);
}

void OnOpenCl::lack(const std::string& reason) {
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL() << reason;
  GTEST_SKIP() << reason;
}

const DeviceInfo& first_opencl_device() { return opencl_status().devices.at(0); }

ObservedDriver::ObservedDriver() : driver_(gpu::opencl::open_driver(first_opencl_device())) {}

void ObservedDriver::upload(const void* source, gpu::Address target, size_t bytes) {
  driver_->upload(source, target, bytes);
}

void ObservedDriver::download(gpu::Address source, void* target, size_t bytes) {
  driver_->download(source, target, bytes);
}

std::unique_ptr<gpu::Function> ObservedDriver::compile(const gpu::Source& source) {
  gpu::Source changed = source;
  if (const size_t at = changed.text.find(planted.first); at != std::string::npos)
    changed.text.replace(at, planted.first.size(), planted.second);
  auto function = std::make_unique<ObservedFunction>(driver_->compile(changed), source);
  const std::lock_guard lock(recording_);
  ++compiles;
  return function;
}

std::unique_ptr<gpu::Function> ObservedDriver::load(const gpu::Source& source, std::string_view binary) {
  std::unique_ptr<gpu::Function> function = driver_->load(source, binary);
  if (function == nullptr) return nullptr;
  const std::lock_guard lock(recording_);
  ++loads;
  return std::make_unique<ObservedFunction>(std::move(function), source);
}

void ObservedDriver::launch(const gpu::Function& function, size_t groups, std::span<const gpu::Argument> arguments) {
  const auto& observed = static_cast<const ObservedFunction&>(function);
  driver_->launch(*observed.real, groups, arguments);
  const std::lock_guard lock(recording_);
  launched.insert({observed.source.entry, observed.source.entry + " " + observed.source.variant});
}

void ObservedDriver::multiply(const gpu::BlasProduct& p) {
  launched.insert("blas");
  if (!multiplies_on_host) return driver_->multiply(p);
  std::vector<float> a(p.rows * p.depth);
  std::vector<float> b(p.depth * p.columns);
  std::vector<float> c(p.rows * p.columns);
  download(p.a, a.data(), a.size() * sizeof(float));
  download(p.b, b.data(), b.size() * sizeof(float));
  for (size_t i = 0; i < c.size(); ++i) {
    const size_t row = i / p.columns;
    const size_t column = i % p.columns;
    for (size_t k = 0; k < p.depth; ++k) {
      c[i] += p.alpha * a[p.transpose_a ? k * p.rows + row : row * p.depth + k] *
              b[p.transpose_b ? column * p.depth + k : k * p.columns + column];
    }
  }
  upload(c.data(), p.c, c.size() * sizeof(float));
}

ObservedContext& ObservedContext::shared() {
  static auto* const context = new ObservedContext;
  return *context;
}

}  // namespace turnout::testing
