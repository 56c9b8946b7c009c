// lrn on any layouts. One work-item per element; its squares are one fma chain, in ascending order.

#include "lrn.h"

__kernel void lrn_general(IN input, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    index_t first[4], last[4];
    UNROLL for (int a = 1; a < 4; a++) {
        const bool windowed = (a == 1) == (bool)ACROSS;
        first[a] = c[a] - (windowed ? min(c[a], (index_t)REACH_BACK) : 0);
        last[a] = c[a] + (windowed ? min(EXTENT(INPUT, a) - 1 - c[a], (index_t)(SIZE - 1 - REACH_BACK)) : 0);
    }
    float squares = 0, centre = 0;
    for (index_t f = first[1]; f <= last[1]; f++)
        for (index_t y = first[2]; y <= last[2]; y++)
            for (index_t x = first[3]; x <= last[3]; x++) {
                const float value = LOAD_REAL(INPUT, input, AT4(INPUT, c[0], f, y, x));
                squares = fma(value, value, squares);
                if (f == c[1] && y == c[2] && x == c[3]) centre = value;
            }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), lrn_result(centre, squares, lrn_scale(c[2], c[3], params), params));
}
