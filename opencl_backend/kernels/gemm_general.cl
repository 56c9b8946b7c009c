// gemm on any layouts. One work-item per output; its sum is one f32 fma chain in ascending order.

#include "clref.h"

__kernel void gemm_general(IN input0, IN input1, IN input2, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const int y = RANK(OUTPUT) - 2, x = y + 1;
    const int left_term = TRANSPOSE0 ? y : x, right_term = TRANSPOSE1 ? x : y;
    index_t left[MAX_RANK], right[MAX_RANK];
    UNROLL for (int a = 0; a < y; a++) left[a] = MOD(c[a], EXTENT(INPUT0, a)), right[a] = MOD(c[a], EXTENT(INPUT1, a));
    left[TRANSPOSE0 ? x : y] = c[y];
    right[TRANSPOSE1 ? y : x] = c[x];
    float sum = 0;
    for (index_t k = 0; k < EXTENT(INPUT0, left_term); k++) {
        left[left_term] = right[right_term] = k;
        sum = fma(LOAD_REAL(INPUT0, input0, AT(INPUT0, left)), LOAD_REAL(INPUT1, input1, AT(INPUT1, right)), sum);
    }
    sum *= ALPHA;
    if (ADDS) {
        UNROLL for (int a = 0; a <= x; a++) left[a] = MOD(c[a], EXTENT(INPUT2, a));
        sum += BETA * LOAD_REAL(INPUT2, input2, AT(INPUT2, left));
    }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), sum);
}
