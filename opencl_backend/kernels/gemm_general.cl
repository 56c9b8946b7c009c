// gemm on any layouts. One work-item per output; its sum is one f32 fma chain in ascending order.

#include "clref.h"

__kernel void gemm_general(IN input0, IN input1, IN input2, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const int y = RANK(OUTPUT) - 2, x = y + 1;
    index_t left[MAX_RANK], right[MAX_RANK];
    UNROLL for (int a = 0; a < y; a++) left[a] = MOD(c[a], EXTENT(INPUT0, a)), right[a] = MOD(c[a], EXTENT(INPUT1, a));
    float sum = 0;
    for (index_t k = 0; k < EXTENT(INPUT0, TRANSPOSE0 ? y : x); k++) {
        // All four are set in each round: with left[TRANSPOSE0 ? y : x] = k, Intel's vectoriser makes code that crashes.
        left[y] = TRANSPOSE0 ? k : c[y], left[x] = TRANSPOSE0 ? c[y] : k;
        right[y] = TRANSPOSE1 ? c[x] : k, right[x] = TRANSPOSE1 ? k : c[x];
        sum = fma(LOAD_REAL(INPUT0, input0, AT(INPUT0, left)), LOAD_REAL(INPUT1, input1, AT(INPUT1, right)), sum);
    }
    sum *= ALPHA;
    if (ADDS) {
        UNROLL for (int a = 0; a <= x; a++) left[a] = MOD(c[a], EXTENT(INPUT2, a));
        sum += BETA * LOAD_REAL(INPUT2, input2, AT(INPUT2, left));
    }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), sum);
}
