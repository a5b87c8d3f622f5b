#include "providers/gpu/opencl/opencl_provider.h"

#include "providers/gpu/gpu_provider.h"
#include "providers/gpu/opencl/discovery.h"

namespace turnout::gpu::opencl {

ProviderStatus probe() {
  ProviderStatus status = discover(Api::get()).status;
  if (!status.usable) return status;
  const Blas& blas = Blas::get();
  status.notes.push_back(
      blas.sgemm != nullptr ? "Large matrix products use CLBlast (" + blas.library.name() + ")."
                            : "CLBlast was not found, so all matrix products use Turnout's own kernel. It is optional: "
                              "on Debian or Ubuntu, install libclblast1.");
  return status;
}

std::unique_ptr<Provider> create_provider(const ProviderSettings& settings) {
  return gpu::create_provider(open_driver, settings);
}

}  // namespace turnout::gpu::opencl
