// convolution and fully_connected in f16 or bf16, on tensor cores. The left matrix is the weights, as dense
// os_iyx_osv32, and a row is an output feature. A column of the right one is a position (b, y, x) of the output.
// The input and the output may have any layout. fully_connected is the case where the window is the whole input.
//
// Terms run over (c, y, x), or over (y, x, c) if CHANNELS_LAST. Then a chunk is eight channels of one place in
// the input, so the input is packed as it is. Otherwise packing writes out every window.

#define OPERANDS IN right, IN left, IN addend, IN weights_qf
#include "weighted.h"
#include "tensor_product.h"

#define TAPS (WINDOW(0) * WINDOW(1))
#define CHANNEL_OF(k) (CHANNELS_LAST ? MOD(k, EXTENT(INPUT, 1)) : DIV(k, TAPS))
#define TAP_OF(k) (CHANNELS_LAST ? DIV(k, EXTENT(INPUT, 1)) : MOD(k, TAPS))
// The coordinates of the n-th position (b, y, x) of a tensor.
#define B_OF(T, n) DIV(DIV(n, EXTENT(T, 3)), EXTENT(T, 2))
#define Y_OF(T, n) MOD(DIV(n, EXTENT(T, 3)), EXTENT(T, 2))
#define X_OF(T, n) MOD(n, EXTENT(T, 3))

INLINE index_t input_offset(index_t n, index_t k, bool is_packed, bool* exists, PARAMS) {
    const index_t y = ORIGIN(0) + Y_OF(OUTPUT, n) * STRIDE(0) + DIV(TAP_OF(k), WINDOW(1)) * DILATION(0);
    const index_t x = ORIGIN(1) + X_OF(OUTPUT, n) * STRIDE(1) + MOD(TAP_OF(k), WINDOW(1)) * DILATION(1);
    if (HAS_MARGIN) *exists &= ((uindex_t)y < (uindex_t)EXTENT(INPUT, 2)) & ((uindex_t)x < (uindex_t)EXTENT(INPUT, 3));
    if (!is_packed) return AT4(INPUT, B_OF(OUTPUT, n), CHANNEL_OF(k), y, x);
    return packed_offset(RIGHT, 0, (B_OF(OUTPUT, n) * EXTENT(INPUT, 2) + y) * EXTENT(INPUT, 3) + x, CHANNEL_OF(k), params);
}

INLINE index_t factor_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS) {
    if (side == LEFT) return (DIV(line, 32) * TERMS + (CHANNELS_LAST ? CHANNEL_OF(k) * TAPS + TAP_OF(k) : k)) * 32 + MOD(line, 32);
    if (MODE(RIGHT) == PACKED && !CHANNELS_LAST) return packed_offset(RIGHT, 0, line, k, params);
    return input_offset(line, k, MODE(RIGHT) == PACKED, exists, params);
}

INLINE index_t original_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS) {
    if (!CHANNELS_LAST) return input_offset(line, k, false, exists, params);
    return AT4(INPUT, B_OF(INPUT, line), k, Y_OF(INPUT, line), X_OF(INPUT, line));
}

INLINE index_t output_offset(index_t layer, index_t m, index_t n, PARAMS) {
    return AT4(OUTPUT, B_OF(OUTPUT, n), m, Y_OF(OUTPUT, n), X_OF(OUTPUT, n));
}

INLINE float finish_sum(float sum, __global const uchar* addend, index_t layer, index_t m, index_t n, PARAMS) {
    // The store rounds in any case.
    if (ACTIVATION == FUSED_NONE) return sum + bias_of(addend, m, params);
    return finish_float(sum, bias_of(addend, m, params), params);
}
