// convolution and fully_connected in floats, as a tiled product. m is an output feature of a group, n a position
// (b, y, x) and k a term (c, y, x). fully_connected is the case where the window is the whole input.
// The weights are dense with m innermost; the input and the output may have any layout.

#define OPERANDS IN input, IN weights, IN bias, IN weights_qf
#include "weighted.h"
#include "tiled_product.h"

#define TAPS (WINDOW(0) * WINDOW(1))

INLINE float4 fetch_weights(__global const uchar* weights, index_t k, index_t m, index_t group, PARAMS) {
    const index_t at = k * EXTENT(OUTPUT, 1) + group * ROWS + m;
    float4 result = -0.0f;
    if (TERMS % BK && k >= TERMS) return result;
    if (ROWS % 4 == 0) {
        if (ROWS % BM && m >= ROWS) return result;
        return load_real4(weights, TYPE(WEIGHTS), DIV(at, 4));
    }
    if (m < ROWS) result.x = LOAD_REAL(WEIGHTS, weights, at);
    if (m + 1 < ROWS) result.y = LOAD_REAL(WEIGHTS, weights, at + 1);
    if (m + 2 < ROWS) result.z = LOAD_REAL(WEIGHTS, weights, at + 2);
    if (m + 3 < ROWS) result.w = LOAD_REAL(WEIGHTS, weights, at + 3);
    return result;
}

INLINE float fetch_input(__global const uchar* input, index_t step, int row, index_t n, index_t group, PARAMS) {
    // When a step is whole windows, the tap of a row is a constant.
    const index_t k = step * BK + row;
    const index_t channel = BK % TAPS ? DIV(k, TAPS) : step * (BK / TAPS) + DIV(row, TAPS);
    const index_t tap = MOD(BK % TAPS ? k : row, TAPS), line = DIV(n, EXTENT(OUTPUT, 3));
    const index_t y = ORIGIN(0) + MOD(line, EXTENT(OUTPUT, 2)) * STRIDE(0) + DIV(tap, WINDOW(1)) * DILATION(0);
    const index_t x = ORIGIN(1) + MOD(n, EXTENT(OUTPUT, 3)) * STRIDE(1) + MOD(tap, WINDOW(1)) * DILATION(1);
    const bool on_input = !HAS_MARGIN || ((uindex_t)y < (uindex_t)EXTENT(INPUT, 2) && (uindex_t)x < (uindex_t)EXTENT(INPUT, 3));
    const bool exists = on_input && (TERMS % BK == 0 || k < TERMS) && (COLUMNS % BN == 0 || n < COLUMNS);
    const index_t at = AT4(INPUT, DIV(line, EXTENT(OUTPUT, 2)), group * (TERMS / TAPS) + channel, y, x);
    return exists ? LOAD_REAL(INPUT, input, at) : 0;
}

INLINE index_t output_offset(index_t group, index_t m, index_t n, PARAMS) {
    const index_t line = DIV(n, EXTENT(OUTPUT, 3));
    return AT4(OUTPUT, DIV(line, EXTENT(OUTPUT, 2)), group * ROWS + m, MOD(line, EXTENT(OUTPUT, 2)), MOD(n, EXTENT(OUTPUT, 3)));
}

INLINE float finish_sum(float sum, __global const uchar* bias, index_t group, index_t m, index_t n, PARAMS) {
    return finish_float(sum, bias_of(bias, group * ROWS + m, params), params);
}
