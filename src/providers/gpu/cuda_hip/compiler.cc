#include "providers/gpu/cuda_hip/compiler.h"

#include <memory>

#include "base/error.h"

namespace turnout::gpu {

std::string_view stream_prelude() {
  return
#include "providers/gpu/cuda_hip/prelude.cl.inc"
      ;
}

std::string Compiler::build(const Source& source) const {
  void* program = nullptr;
  int status = create(&program, source.text.c_str(), (source.entry + ".cu").c_str(), 0, nullptr, nullptr);
  const std::unique_ptr<void*, int (*)(void**)> cleanup(status == 0 ? &program : nullptr, destroy);
  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) flags.push_back(option.c_str());
  if (status == 0) status = compile(program, static_cast<int>(flags.size()), flags.data());

  size_t size = 0;
  if (status == 0) status = code_size(program, &size);
  std::string result(size, '\0');
  if (status == 0 && size != 0) status = code(program, result.data());
  if (status == 0 && size != 0) return result;

  std::string words;
  if (cleanup != nullptr && log_size(program, &size) == 0 && size != 0) {
    words.resize(size);
    log(program, words.data());
  }
  throw ProviderError(ProviderCause::Compile, fmt::format("{} refused the kernel '{}' ({}) with status {}: {}", name,
                                                          source.entry, source.variant, status, words.c_str()));
}

std::string Compiler::identity() const {
  int major = 0;
  int minor = 0;
  version(&major, &minor);
  std::string text = fmt::format("{} {}.{}", name, major, minor);
  for (const std::string& option : options) text += " " + option;
  return text;
}

}  // namespace turnout::gpu
