#include "providers/cpu/context.h"

#include "base/arithmetic.h"

namespace turnout::cpu {

WeightStore::Floats WeightStore::pack(const ConstantPtr& constant, int layout, int64_t floats,
                                      FunctionRef<void(const float*, float*)> pack) {
  const ByOwner::Key key = {constant, layout};
  if (const auto found = packed_.find(key); found != packed_.end()) return found->second;
  const auto target = std::static_pointer_cast<float>(pool_.allocate(checked_multiply(floats, sizeof(float))));
  // Clearing new pages is most of a load, and two threads that packed into one page would both clear it.
  const std::vector<std::byte*> pages = pool_.take_fresh_pages(std::min(threads_.threads(), 8));
  threads_.run(std::ssize(pages), [&pages](int64_t index) { *pages[index] = {}; });
  constant->read_in_place(
      [&](const std::byte* elements) { pack(reinterpret_cast<const float*>(elements), target.get()); });
  if (layout != 0) packed_[key] = target;
  return target;
}

}  // namespace turnout::cpu
