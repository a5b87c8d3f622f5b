// The portable dialect in OpenCL C 1.2. Every driver's prelude defines these same names.

typedef uchar u8;
typedef char i8;
typedef ushort u16;
typedef uint u32;
typedef long i64;
typedef ulong u64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
// SHARED declares an array, in the kernel's outermost scope only. IN_SHARED qualifies a pointer into one.
#define SHARED __local
#define IN_SHARED __local
#define UNROLL _Pragma("unroll")

#define THREAD ((int)get_local_id(0))
#define GROUP ((int)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

// Halves are only stored, so a device needs no arithmetic on them.
#define LOAD_HALF(pointer, index) vload_half(0, (GLOBAL const half*)((pointer) + (index)))
#define STORE_HALF(pointer, index, value) vstore_half_rte(value, 0, (GLOBAL half*)((pointer) + (index)))

// Never fused with a later sum, in which a * b - a * b would leave the product's rounding error.
FUNCTION float rounded_product(float a, float b) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b;
}

#define FLOAT_FROM_BITS(bits) as_float((u32)(bits))
#define MULTIPLY_HIGH(a, b) ((u32)(((u64)(a) * (b)) >> 32))
#define EXCHANGE(pointer, value) atomic_xchg(pointer, value)
