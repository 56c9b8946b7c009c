// What the tiled kernels of gemm share. A layer is a place on the output's axes before y, counted in C order.

#include "clref.h"

// Defines a function for the offset of T's element (y, x) in a layer. T's axes before y repeat by modulo.
#define OFFSET_IN_LAYER(name, T)                                       \
    INLINE index_t name(index_t layer, index_t y, index_t x, PARAMS) { \
        index_t c[MAX_RANK];                                           \
        c[RANK(OUTPUT) - 2] = y, c[RANK(OUTPUT) - 1] = x;              \
        UNROLL for (int a = RANK(OUTPUT) - 3; a >= 0; a--) {           \
            c[a] = MOD(layer, EXTENT(T, a));                           \
            layer = DIV(layer, EXTENT(OUTPUT, a));                     \
        }                                                              \
        return AT(T, c);                                               \
    }
OFFSET_IN_LAYER(stored0_offset, INPUT0)
OFFSET_IN_LAYER(stored1_offset, INPUT1)
OFFSET_IN_LAYER(addend_offset, INPUT2)
OFFSET_IN_LAYER(result_offset, OUTPUT)

// The two factors of the term k of the output (y, x).
INLINE index_t input0_offset(index_t layer, index_t y, index_t k, PARAMS) {
    return stored0_offset(layer, TRANSPOSE0 ? k : y, TRANSPOSE0 ? y : k, params);
}

INLINE index_t input1_offset(index_t layer, index_t x, index_t k, PARAMS) {
    return stored1_offset(layer, TRANSPOSE1 ? x : k, TRANSPOSE1 ? k : x, params);
}

INLINE float scale_and_add(float sum, __global const uchar* input2, index_t layer, index_t y, index_t x, PARAMS) {
    if (!ADDS) return sum * ALPHA;
    const index_t at = addend_offset(layer, MOD(y, EXTENT(INPUT2, RANK(OUTPUT) - 2)), MOD(x, EXTENT(INPUT2, RANK(OUTPUT) - 1)), params);
    return sum * ALPHA + BETA * LOAD_REAL(INPUT2, input2, at);
}
