// gemm on any layouts, as a tiled product. m is the output's x, so input1 stands for the weights, and n is its y.

#define OPERANDS IN input, IN weights, IN bias
#include "gemm.h"
#include "tiled_product.h"

INLINE float4 fetch_weights(__global const uchar* input1, index_t k, index_t m, index_t layer, PARAMS) {
    if ((TERMS % BK && k >= TERMS) || (ROWS % BM && m >= ROWS)) return -0.0f;
    if (LOADS_FOUR) return load_real4(input1, TYPE(INPUT1), DIV(input1_offset(layer, m, k, params), 4));
    float four[4];
    UNROLL for (int e = 0; e < 4; e++)
        four[e] = ROWS % 4 && m + e >= ROWS ? 0 : LOAD_REAL(INPUT1, input1, input1_offset(layer, m + e, k, params));
    return (float4)(four[0], four[1], four[2], four[3]);
}

INLINE float fetch_input(__global const uchar* input0, index_t step, int row, index_t n, index_t layer, PARAMS) {
    const index_t k = step * BK + row;
    const bool exists = (TERMS % BK == 0 || k < TERMS) && (COLUMNS % BN == 0 || n < COLUMNS);
    return exists ? LOAD_REAL(INPUT0, input0, input0_offset(layer, n, k, params)) : 0;
}

INLINE index_t output_offset(index_t layer, index_t m, index_t n, PARAMS) { return result_offset(layer, n, m, params); }

INLINE float finish_sum(float sum, __global const uchar* input2, index_t layer, index_t m, index_t n, PARAMS) {
    return scale_and_add(sum, input2, layer, n, m, params);
}
