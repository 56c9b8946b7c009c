// reduce on any layouts and types. One work-item per row. Floats fold pairwise in f32; integers wrap at 64 bits.

#include "reduce.h"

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

__kernel void reduce_general(IN input, OUT output, PARAMS) {
    OWN_ROW(c)
    float levels[INDEX_BITS], real = 0, shift = 0;
    long whole = MODE == PROD || MODE == ALL ? 1 : MODE == LARGEST ? LONG_MIN : MODE == SMALLEST ? LONG_MAX : 0;
    for (int pass = MODE != LOG_SUM_EXP; pass < 2; pass++) {
        const int mode = pass ? MODE : LARGEST;
        shift = shift_of(real);
        EACH_TERM(term, c) {
            const ulong bits = LOAD_BITS(INPUT, input, AT(INPUT, c));
            if (IS_REAL) real = fold_term(fold_of(mode), levels, term, TERMS, real_term(mode, bits_to_float(TYPE(INPUT), bits), shift));
            else whole = add_whole(mode, whole, bits_to_long(TYPE(INPUT), bits));
        }
    }
    real = real_result(real, shift, params);
    store_result(output, get_global_id(0), IS_REAL ? float_to_bits(TYPE(OUTPUT), real) : long_to_bits(TYPE(OUTPUT), whole), params);
}
