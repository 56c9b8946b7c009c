// binary_convolution by xor and popcount, for b_fs_yx_32fp input and dense os_is_yx_osv32_isv32p weights.
// The lower padding of f must be whole words.
//
// A work-item computes FEATURES outputs of one position: taps counted, less twice the bits that differ.
// A mask keeps the spare bits of the last word, and taps that count as 0, out of both.

#include "clref.h"

#define FEATURES 16

__kernel void binary_convolution_xor(IN input, IN weights, OUT output, PARAMS) {
    const index_t positions = COUNT(OUTPUT) / EXTENT(OUTPUT, 1);
    if (get_global_id(0) >= (size_t)positions) return;
    const index_t first_feature = get_global_id(1) * FEATURES, line = DIV(get_global_id(0), EXTENT(OUTPUT, 3));
    const index_t column = MOD(get_global_id(0), EXTENT(OUTPUT, 3));
    const index_t row = MOD(line, EXTENT(OUTPUT, 2)), b = DIV(line, EXTENT(OUTPUT, 2));

    int counted = 0;
    uint4 differing[FEATURES / 4] = {0, 0, 0, 0};
    for (index_t f = 0; f < EXTENT(INPUT, 1); f += 32) {
        const int bits = EXTENT(INPUT, 1) % 32 ? min(EXTENT(INPUT, 1) - f, (index_t)32) : 32;
        UNROLL for (index_t j = 0; j < EXTENT(WEIGHTS, 2); j++)
            UNROLL for (index_t i = 0; i < EXTENT(WEIGHTS, 3); i++) {
                const index_t y = ORIGIN(0) + row * STRIDE(0) + j * DILATION(0);
                const index_t x = ORIGIN(1) + column * STRIDE(1) + i * DILATION(1);
                const bool inside = (uindex_t)y < (uindex_t)EXTENT(INPUT, 2) && (uindex_t)x < (uindex_t)EXTENT(INPUT, 3);
                const uint word = inside ? ((__global const uint*)input)[DIV(AT4(INPUT, b, f, y, x), 32)] : OFF_INPUT > 0 ? ~0u : 0;
                const uint mask = inside || OFF_INPUT ? ~0u >> (32 - bits) : 0;
                counted += mask ? bits : 0;
                __global const uint4* taps = (__global const uint4*)weights + DIV(AT4(WEIGHTS, first_feature, f, j, i), 128);
                UNROLL for (int v = 0; v < FEATURES / 4; v++) differing[v] += popcount((taps[v] ^ word) & mask);
            }
    }
    UNROLL for (int k = 0; k < FEATURES; k++) {
        const uint4 four = differing[k / 4];
        const int count = k % 4 == 0 ? four.x : k % 4 == 1 ? four.y : k % 4 == 2 ? four.z : four.w;
        if (EXTENT(OUTPUT, 1) % FEATURES == 0 || first_feature + k < EXTENT(OUTPUT, 1))
            STORE_REAL(OUTPUT, output, AT4(OUTPUT, b, first_feature + k, row, column), (float)(counted - 2 * count));
    }
}
