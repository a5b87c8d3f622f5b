#include "providers/cpu/attention/grouped.h"
#include "providers/cpu/halves.h"
#include "providers/cpu/standard_kernels.h"

namespace turnout::cpu {

Launch bind_kernel(const GroupedAttention& op, const Machine& machine, const Operands& operands) {
  return {[&op, &machine, operands](Tensor& /*scratch*/) {
    using enum GroupedAttention::Input;
    const Tensor& query = operands.input(Query);
    const Shape& result = operands.output().shape();
    const int64_t heads = query.shape()[op.is_query_packed ? 2 : 1];
    const int64_t tokens = query.shape()[op.is_query_packed ? 1 : 2];
    const KvCache keys(machine.vector, operands.input(Key), nullptr, op.is_cache_packed);
    const KvCache values(machine.vector, operands.input(Value), nullptr, op.is_cache_packed);
    const auto load_query = [&](int64_t row, int64_t head, int64_t token, float* target) {
      row %= query.shape()[0];
      head %= heads;
      token %= tokens;
      const int64_t place =
          op.is_query_packed ? (row * tokens + token) * heads + head : (row * heads + head) * tokens + token;
      load_floats(machine.vector, query, place * keys.size(), keys.size(), target);
    };
    const Tensor* past = operands.optional_input(Past);
    const Tensor* given = operands.optional_input(Lengths);
    const std::vector<int64_t> lengths = given != nullptr ? to_integers(*given) : std::vector<int64_t>();
    const auto visible = [&](int64_t row, int64_t token) {
      // No sequence is this long, and sums with it do not overflow.
      constexpr int64_t kFar = int64_t{1} << 48;
      const auto reach = [](int64_t window) { return window < 0 ? 4 * kFar : std::min(window, int64_t{kFar}); };
      const int64_t length = given != nullptr ? std::clamp(lengths[row], -kFar, kFar) : keys.capacity();
      const int64_t own = (tokens > 1 ? token : 0) + (given != nullptr  ? length - tokens
                                                      : past != nullptr ? past->shape()[2]
                                                                        : 0);
      return KeyRange{std::max<int64_t>(0, own - reach(op.left_window)),
                      std::min({length, keys.capacity(), own + reach(op.right_window) + 1})};
    };
    const Tensor* bias = operands.optional_input(Bias);
    attend(machine, {.batch = result[0],
                     .heads = result[op.is_output_packed ? 2 : 1],
                     .tokens = result[op.is_output_packed ? 1 : 2],
                     .keys = keys,
                     .values = values,
                     .load_query = load_query,
                     .visible = visible,
                     .scale = op.scale,
                     .softcap = op.softcap,
                     .bias = bias,
                     .bias_repeats = bias != nullptr && bias->shape()[3] == 1,
                     .blind = keys.capacity() == 0 ? GroupedAttention::Blind::Zero : op.blind,
                     .output = operands.output(),
                     .is_output_packed = op.is_output_packed});
  }};
}

}  // namespace turnout::cpu
