// reduce on any layouts and types. One work-item per row. Floats fold pairwise in f32; integers wrap at 64 bits.

#include "rows.h"

enum { SUM, PROD, LARGEST, SMALLEST, ALL, ANY, SUM_SQUARE, L1, MEAN, L2, LOG_SUM, LOG_SUM_EXP };

INLINE long add_whole(int mode, long total, long x) {
    switch (mode) {
        case PROD: return as_long((ulong)total * (ulong)x);
        case LARGEST: return max(total, x);
        case SMALLEST: return min(total, x);
        case ALL: return total && x;
        case ANY: return total || x;
        default: return as_long((ulong)total + (mode == SUM_SQUARE ? (ulong)x * (ulong)x : mode == L1 && x < 0 ? -(ulong)x : (ulong)x));
    }
}

INLINE float real_term(int mode, float x, float shift) {
    if (mode == LOG_SUM_EXP) return our_exp(x - shift);
    return mode == ALL || mode == ANY ? x != 0 : mode == SUM_SQUARE || mode == L2 ? x * x : mode == L1 ? fabs(x) : x;
}

__kernel void reduce_general(IN input, OUT output, PARAMS) {
    OWN_ROW(c)
    float levels[INDEX_BITS], real = 0, shift = 0;
    long whole = MODE == PROD || MODE == ALL ? 1 : MODE == LARGEST ? LONG_MIN : MODE == SMALLEST ? LONG_MAX : 0;
    // log_sum_exp first finds the largest term, and subtracts it so that nothing overflows.
    for (int pass = MODE != LOG_SUM_EXP; pass < 2; pass++) {
        const int mode = pass ? MODE : LARGEST;
        const int fold = mode == PROD ? FOLD_PROD : mode == LARGEST || mode == ANY ? FOLD_MAX
                         : mode == SMALLEST || mode == ALL ? FOLD_MIN : FOLD_SUM;
        shift = fabs(real) < INFINITY ? real : 0;
        EACH_TERM(term, c) {
            const ulong bits = LOAD_BITS(INPUT, input, AT(INPUT, c));
            if (IS_REAL) real = fold_term(fold, levels, term, real_term(mode, bits_to_float(TYPE(INPUT), bits), shift), params);
            else whole = add_whole(mode, whole, bits_to_long(TYPE(INPUT), bits));
        }
    }
    if (MODE == MEAN) real /= (float)TERMS;
    if (MODE == L2) real = sqrt(real);
    if (MODE >= LOG_SUM) real = our_log(real) + shift;
    index_t rest = get_global_id(0);
    UNROLL for (int a = RANK(OUTPUT) - 1; a >= 0; a--) c[a] = MOD(rest, EXTENT(OUTPUT, a)), rest = DIV(rest, EXTENT(OUTPUT, a));
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), IS_REAL ? float_to_bits(TYPE(OUTPUT), real) : long_to_bits(TYPE(OUTPUT), whole));
}
