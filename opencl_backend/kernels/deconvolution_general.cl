// deconvolution on any layouts. One work-item per output, which sums the taps that reach it over c, y, x.

#include "weighted.h"

// The input position whose tap lands on an output, or -1.
INLINE index_t source_of(int w, index_t output, index_t tap, PARAMS) {
    const index_t spread = output - ORIGIN(w) - tap * DILATION(w), position = DIV(spread, STRIDE(w));
    return spread >= 0 && MOD(spread, STRIDE(w)) == 0 && position < EXTENT(INPUT, 2 + w) ? position : -1;
}

__kernel void deconvolution_general(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t o = c[1], channels = EXTENT(WEIGHTS, 1);
    const index_t first_feature = DIV(o, DIV(EXTENT(OUTPUT, 1), GROUPS)) * channels;
    float sum = 0;
    for (index_t channel = 0; channel < channels; channel++)
        for (index_t j = 0; j < EXTENT(WEIGHTS, 2); j++)
            for (index_t i = 0; i < EXTENT(WEIGHTS, 3); i++) {
                const index_t y = source_of(0, c[2], j, params), x = source_of(1, c[3], i, params);
                if (y < 0 || x < 0) continue;
                const float value = LOAD_REAL(INPUT, input, AT4(INPUT, c[0], first_feature + channel, y, x));
                const float weight = LOAD_FLOAT(WEIGHTS, weights, AT4(WEIGHTS, o, channel, j, i));
                sum = add_product(sum, value, round_to(TYPE(INPUT), weight), params);
            }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), finish_float(sum, bias_of(bias, o, params), params));
}
