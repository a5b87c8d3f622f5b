// Reals are stored as floats or as halves, and always computed as floats.
#ifdef HALVES
typedef u16 Real;
#define LOAD(pointer, index) LOAD_HALF(pointer, index)
#define STORE(pointer, index, value) STORE_HALF(pointer, index, value)
#else
typedef float Real;
#define LOAD(pointer, index) (pointer)[index]
#define STORE(pointer, index, value) (pointer)[index] = (value)
#endif
#define REALS(name) ELEMENTS(Real, name)
