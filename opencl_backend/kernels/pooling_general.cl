// pooling on any layouts and types. One work-item per output.

#include "pooling.h"

__kernel void pooling_general(IN input, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t to = AT(OUTPUT, c);
    index_t first[3], taps[3];
    float divisor = 1, result = POOL_NEUTRAL;
    UNROLL for (int w = 0; w < 3; w++) {
        const index_t at = c[POOLED_AXIS(w)], skipped = taps_before(w, at, 0, params);
        first[w] = ORIGIN(w) + at * STRIDE(w) + skipped * DILATION(w);
        taps[w] = taps_before(w, at, EXTENT(INPUT, POOLED_AXIS(w)), params) - skipped;
        divisor *= counted_taps(w, at, params);
    }
    for (index_t k = 0; k < taps[0]; k++)
        for (index_t j = 0; j < taps[1]; j++)
            for (index_t i = 0; i < taps[2]; i++) {
                c[POOLED_AXIS(0)] = first[0] + k * DILATION(0);
                c[POOLED_AXIS(1)] = first[1] + j * DILATION(1);
                c[POOLED_AXIS(2)] = first[2] + i * DILATION(2);
                const float value = LOAD_FLOAT(INPUT, input, AT(INPUT, c));
                result = MODE == POOL_MAX ? maximum(result, value) : result + value;
            }
    if (MODE != POOL_MAX) result /= divisor;
    STORE_FLOAT(OUTPUT, output, to, is_float(TYPE(OUTPUT)) ? result : round_half_away(result));
}
