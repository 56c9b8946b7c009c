// The base of every kernel, and the switch between the two build modes.
//
// Shape-generic: parameters and tensors are read from the buffer `params`, so one build serves all cases.
// Specialised: the same macros are constants, and the compiler removes every branch on them.
// A function that uses such a macro takes PARAMS as its last parameter.

#pragma OPENCL FP_CONTRACT OFF

#if INDEX_BITS == 64
typedef long index_t;
typedef ulong uindex_t;
#else
typedef int index_t;
typedef uint uindex_t;
#endif

#define IN __global const uchar* restrict
#define OUT __global uchar* restrict
#define PARAMS __global const long* restrict params
#define INLINE static inline __attribute__((always_inline))

#if CLREF_SPECIALISED
#define UNROLL _Pragma("unroll")
// The size of an array: exact when it is known, and the stated bound otherwise.
#define CAPACITY(exact, bound) (exact)
#else
#define UNROLL _Pragma("nounroll")
#define CAPACITY(exact, bound) (bound)
#define INT_PARAM(slot) ((index_t)params[slot])
#define FLOAT_PARAM(slot) as_float((uint)params[slot])
#define TUPLE_PARAM(slot, i) ((index_t)params[params[slot] + (i)])
#endif

// Unsigned, since dividing a signed number by a constant costs extra instructions.
#define DIV(a, b) ((index_t)((uindex_t)(a) / (uindex_t)(b)))
#define MOD(a, b) ((index_t)((uindex_t)(a) % (uindex_t)(b)))
#define CEIL_DIV(a, b) DIV((a) + (b) - 1, b)

#include "types.h"
#include "tensor.h"
