// The functions that generated elementwise kernels call. Integers are widened to 64 bits for them.

FUNCTION float softplus(float x) { return larger(x, 0.0f) + log1p(exp(-fabs(x))); }
FUNCTION float gelu_tanh(float x) { return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x)); }
FUNCTION float power(float x, float exponent) { return exponent == 2.0f ? rounded_product(x, x) : pow(x, exponent); }

// Out of range they saturate, and NaN becomes 0.
FUNCTION int float_to_int(float x) {
  return x != x ? 0 : x >= 2147483648.0f ? 2147483647 : x <= -2147483648.0f ? -2147483647 - 1 : (int)x;
}

FUNCTION i64 float_to_i64(float x) {
  const u64 lowest = (u64)1 << 63;
  if (x >= 9223372036854775808.0f) return (i64)(lowest - 1);
  return x != x ? 0 : x <= -9223372036854775808.0f ? (i64)lowest : (i64)x;
}

// A processor may trap on a division by 0, and on that of the lowest integer by -1.
FUNCTION i64 truncated_quotient(i64 a, i64 b) { return b == 0 || b == -1 ? (i64)(0 - (u64)a) : a / b; }
FUNCTION i64 truncated_remainder(i64 a, i64 b) { return b == 0 || b == -1 ? 0 : a % b; }

FUNCTION i64 floored_remainder(i64 a, i64 b) {
  const i64 rest = truncated_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// For reals and integers alike. A NaN in x stays.
#define AT_LEAST(x, bound) ((x) < (bound) ? (bound) : (x))
#define AT_MOST(x, bound) ((x) > (bound) ? (bound) : (x))
