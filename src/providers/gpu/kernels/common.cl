// What every kernel may use. The structs mirror those of arguments.h.

// A tensor is a buffer and an offset in bytes, because OpenCL cannot point into a buffer from the host.
#define TENSOR(name) GLOBAL u8 *name##_buffer, i64 name##_offset
#define ELEMENTS(type, name) ((GLOBAL type*)(name##_buffer + name##_offset))
#define IS_GIVEN(name) (name##_buffer != 0)
#define ITEM (GROUP * GROUP_SIZE + THREAD)

#define INFINITE FLOAT_FROM_BITS(0x7F800000)

typedef struct {
  int value;
  u32 multiplier;
  u32 shift;
} Divisor;

// GPUs have no instruction that divides integers. For n >= 0.
FUNCTION int quotient(int n, Divisor divisor) {
  return (int)((MULTIPLY_HIGH((u32)n, divisor.multiplier) + (u32)n) >> divisor.shift);
}

// Divides *n, and returns the remainder.
FUNCTION int split_off(int* n, Divisor divisor) {
  const int whole = *n;
  *n = quotient(whole, divisor);
  return whole - *n * divisor.value;
}

// Nested loops, the innermost first.
typedef struct {
  int rank;
  Divisor sizes[MOST_AXES];
} Nest;

typedef struct {
  int along[MOST_AXES];
} PerAxis;

// Unrolled, so that the structs stay in registers and the operands of one nest share the divisions.
FUNCTION int offset_of(int position, Nest nest, PerAxis strides) {
  int offset = 0;
  UNROLL for (int axis = 0; axis < MOST_AXES; ++axis) {
    if (axis < nest.rank) offset += split_off(&position, nest.sizes[axis]) * strides.along[axis];
  }
  return offset;
}

// The first thread that finds a fault in this run describes it. Runs are numbered, so nothing has to be cleared.
#define FAULTS TENSOR(fault), int run
#define REPORT_FAULT(index, size) report_fault(ELEMENTS(int, fault), run, index, size)
FUNCTION void report_fault(GLOBAL int* fault, int run, i64 index, int size) {
  if (EXCHANGE(fault, run) == run) return;
  fault[1] = size;
  ((GLOBAL i64*)fault)[1] = index;
}

// A NaN on either side is the result.
FUNCTION float larger(float a, float b) { return a < b || b != b ? b : a; }
FUNCTION float smaller(float a, float b) { return b < a || b != b ? b : a; }

FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
FUNCTION float hard_sigmoid(float x, float alpha, float beta) { return smaller(larger(alpha * x + beta, 0.0f), 1.0f); }
FUNCTION float gelu(float x) { return 0.5f * x * erfc(-0.70710678f * x); }
