#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "providers/gpu/gpu_device.h"
#include "support/builder.h"
#include "turnout/error.h"

namespace turnout::testing {

/// Skips its tests where OpenCL is unusable; in CI, fails them.
class OnOpenCl : public ::testing::Test {
 protected:
  void SetUp() override;
  /// Ends the test for lack of something. The caller must return.
  static void lack(const std::string& reason);
};

const DeviceInfo& first_opencl_device();

/// The OpenCL driver, with a record of what it was asked to do.
class ObservedDriver final : public gpu::Driver {
 public:
  ObservedDriver();

  std::string identity() const override { return driver_->identity() + version; }
  std::string_view prelude() const override { return driver_->prelude(); }
  gpu::Memory allocate(size_t bytes) override { return driver_->allocate(bytes); }
  void release(gpu::Memory memory) noexcept override { driver_->release(memory); }
  void upload(const void* source, gpu::Address target, size_t bytes) override;
  void download(gpu::Address source, void* target, size_t bytes) override;
  void drain() noexcept override { driver_->drain(); }
  std::unique_ptr<gpu::Function> compile(const gpu::Source& source) override;
  std::unique_ptr<gpu::Function> load(const gpu::Source& source, std::string_view binary) override;
  void launch(const gpu::Function& function, size_t groups, std::span<const gpu::Argument> arguments) override;
  bool has_blas() override { return multiplies_on_host || driver_->has_blas(); }
  void multiply(const gpu::BlasProduct& product) override;

  /// Stands for an update of the driver.
  std::string version;
  /// Plants a fault: the first is replaced by the second in each text that has it.
  std::pair<std::string, std::string> planted;
  /// Stands in for the vendor's BLAS, which would take a simulator minutes.
  bool multiplies_on_host = false;

  /// "blas", and both the entry and "entry variant" of each kernel.
  std::set<std::string> launched;
  int compiles = 0;
  int loads = 0;

 private:
  std::unique_ptr<gpu::Driver> driver_;
  std::mutex recording_;
};

/// A context of its own on the first OpenCL device.
struct ObservedContext {
  /// The one that tests share, so that each kernel is compiled once.
  static ObservedContext& shared();

  ObservedContext() : ObservedContext(std::make_unique<ObservedDriver>()) {}

  ObservedDriver& driver;
  gpu::Context context;

 private:
  explicit ObservedContext(std::unique_ptr<ObservedDriver> owned) : driver(*owned), context(std::move(owned)) {}
};

}  // namespace turnout::testing
