// binary_convolution on any layouts, one bit at a time. One work-item per output.

#include "clref.h"

__kernel void binary_convolution_general(IN input, IN weights, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    int sum = 0;
    for (index_t j = 0; j < EXTENT(WEIGHTS, 2); j++)
        for (index_t i = 0; i < EXTENT(WEIGHTS, 3); i++) {
            const index_t y = ORIGIN(0) + c[2] * STRIDE(0) + j * DILATION(0);
            const index_t x = ORIGIN(1) + c[3] * STRIDE(1) + i * DILATION(1);
            const bool inside = y >= 0 && y < EXTENT(INPUT, 2) && x >= 0 && x < EXTENT(INPUT, 3);
            for (index_t f = 0; f < EXTENT(INPUT, 1); f++) {
                const int value = inside ? 2 * (int)load_bits(input, TYPE_BIN, AT4(INPUT, c[0], f, y, x)) - 1 : OFF_INPUT;
                sum += load_bits(weights, TYPE_BIN, AT4(WEIGHTS, c[1], f, j, i)) ? value : -value;
            }
        }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), (float)sum);
}
