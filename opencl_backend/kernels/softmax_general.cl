// softmax on any layouts. One work-item per row, which it reads three times.

#include "rows.h"
#include "softmax.h"

__kernel void softmax_general(IN input, OUT output, PARAMS) {
    OWN_ROW(c)
    float largest = -INFINITY;
    long total = 0;
    UNROLL for (int pass = 0; pass < 3; pass++) {
        const float factor = softmax_factor(largest, total, params);
        EACH_TERM(term, c) {
            const float x = LOAD_REAL(INPUT, input, AT(INPUT, c));
            if (pass == 0) largest = softmax_larger(largest, x);
            else if (pass == 1) total += softmax_units(softmax_term(x, largest), params);
            else STORE_REAL(OUTPUT, output, AT(OUTPUT, c), softmax_term(x, largest) * factor);
        }
    }
}
