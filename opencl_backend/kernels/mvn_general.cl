// mvn on any layouts. One work-item per row, which it reads for the mean, for the variance and for the result.
// Both sums are pairwise in f32.

#include "rows.h"

__kernel void mvn_general(IN input, OUT output, PARAMS) {
    OWN_ROW(c)
    float levels[INDEX_BITS], mean = 0, deviation = 1;
    UNROLL for (int pass = 0; pass < 3; pass++) {
        if (pass == 1 && !NORMALIZE_VARIANCE) continue;
        float total = 0;
        EACH_TERM(term, c) {
            const float x = LOAD_REAL(INPUT, input, AT(INPUT, c)) - mean;
            if (pass < 2) total = fold_term(FOLD_SUM, levels, term, TERMS, pass ? x * x : x);
            else STORE_REAL(OUTPUT, output, AT(OUTPUT, c), x / deviation);
        }
        if (pass == 0) mean = total / (float)TERMS;
        else deviation = sqrt(total / (float)TERMS + EPSILON);
    }
}
