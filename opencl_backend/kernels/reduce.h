// The modes of reduce: what each folds, and what it makes of the result.

#include "rows.h"

enum { SUM, PROD, LARGEST, SMALLEST, ALL, ANY, SUM_SQUARE, L1, MEAN, L2, LOG_SUM, LOG_SUM_EXP };

INLINE int fold_of(int mode) {
    return mode == PROD ? FOLD_PROD : mode == LARGEST || mode == ANY ? FOLD_MAX : mode == SMALLEST || mode == ALL ? FOLD_MIN : FOLD_SUM;
}

// log_sum_exp first finds the largest term, and subtracts it so that nothing overflows.
INLINE float shift_of(float largest) { return fabs(largest) < INFINITY ? largest : 0; }

INLINE float real_term(int mode, float x, float shift) {
    if (mode == LOG_SUM_EXP) return our_exp(x - shift);
    return mode == ALL || mode == ANY ? x != 0 : mode == SUM_SQUARE || mode == L2 ? x * x : mode == L1 ? fabs(x) : x;
}

INLINE float real_result(float folded, float shift, PARAMS) {
    if (MODE == MEAN) return folded / (float)TERMS;
    if (MODE == L2) return sqrt(folded);
    return MODE >= LOG_SUM ? our_log(folded) + shift : folded;
}

// Rows are numbered in C order.
INLINE void store_result(__global uchar* output, index_t row, ulong bits, PARAMS) {
    index_t c[MAX_RANK];
    UNROLL for (int a = RANK(OUTPUT) - 1; a >= 0; a--) c[a] = MOD(row, EXTENT(OUTPUT, a)), row = DIV(row, EXTENT(OUTPUT, a));
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), bits);
}
