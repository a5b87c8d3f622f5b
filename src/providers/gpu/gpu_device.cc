#include "providers/gpu/gpu_device.h"

#include <utility>

#include "providers/gpu/fork_guard.h"

namespace turnout::gpu {
namespace {

class PooledBuffer final : public Buffer {
 public:
  PooledBuffer(Device& device, MemoryPool& pool, MemoryPool::Block block)
      : Buffer(device, block.memory), pool_(pool), block_(block) {}
  PooledBuffer(const PooledBuffer&) = delete;
  PooledBuffer& operator=(const PooledBuffer&) = delete;
  ~PooledBuffer() override { pool_.give_back(block_); }

 private:
  MemoryPool& pool_;
  MemoryPool::Block block_;
};

}  // namespace

Address driver_address(DeviceAddress address) {
  return {static_cast<const Buffer*>(address.buffer)->memory(), address.offset};
}

GpuDevice::GpuDevice(Context& context, DeviceSettings settings)
    : context_(context), settings_(std::move(settings)), pool_(context.driver(), settings_.memory_limit) {
  context.add_pool(pool_);
}

GpuDevice::~GpuDevice() {
  if (is_forked()) return;
  context_.remove_pool(pool_);
  // A run that failed leaves work in the queue, and a driver may crash if the process exits under it.
  driver().drain();
}

std::shared_ptr<DeviceBuffer> GpuDevice::allocate(size_t bytes) {
  return std::make_shared<PooledBuffer>(*this, pool_, pool_.take(bytes));
}

void GpuDevice::upload(const void* source, DeviceAddress target, size_t bytes) {
  driver().upload(source, driver_address(target), bytes);
}

void GpuDevice::download(DeviceAddress source, void* target, size_t bytes) {
  Driver& queue = driver();
  throttle_.drain([&] { queue.download(driver_address(source), target, bytes); });
}

void GpuDevice::finish() {
  Driver& queue = driver();
  throttle_.drain([&] { queue.finish(); });
}

void GpuDevice::copy(DeviceAddress source, DeviceAddress target, size_t bytes) {
  if (!driver().copy(driver_address(source), driver_address(target), bytes)) Device::copy(source, target, bytes);
}

std::shared_ptr<DeviceBuffer> GpuDevice::adopt(void* pointer) {
  return driver().has_pointers() ? std::make_shared<Buffer>(*this, pointer) : nullptr;
}

void* GpuDevice::pointer_to(DeviceAddress address) const {
  return driver().has_pointers() ? static_cast<std::byte*>(driver_address(address).memory) + address.offset : nullptr;
}

bool GpuDevice::prefers_blas(double multiplications) const {
  const std::optional<int64_t>& least = settings_.least_blas_work;
  return least && multiplications > 0 && multiplications >= static_cast<double>(*least) && driver().has_blas();
}

}  // namespace turnout::gpu
