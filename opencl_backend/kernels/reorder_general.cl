// reorder between any two layouts and types. One work-item per output element.

#include "any_type.h"

enum { MEAN_SUBTRACT, MEAN_MUL, MEAN_DIV, MEAN_NONE };

__kernel void reorder_general(IN input, IN mean, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    index_t from[MAX_RANK];
    SAME_IN_C_ORDER(OUTPUT, c, INPUT, from)
    ulong bits = LOAD_ANY(INPUT, input, AT(INPUT, from));
    int type = TYPE(INPUT);
    if (PRESENT(MEAN) && MEAN_MODE != MEAN_NONE) {
        index_t at[MAX_RANK];
        UNROLL for (int a = 0; a < RANK(MEAN); a++) at[a] = MOD(from[MEAN_AXIS(a)], EXTENT(MEAN, a));
        const float m = LOAD_REAL(MEAN, mean, AT(MEAN, at));
        const float v = bits_to_float(TYPE(MEAN), convert_any(type, TYPE(MEAN), bits));
        const float result = MEAN_MODE == MEAN_SUBTRACT ? v - m : MEAN_MODE == MEAN_MUL ? v * m : v / m;
        bits = as_uint(round_to(TYPE(MEAN), result));
        type = TYPE_F32;
    }
    STORE_ANY(OUTPUT, output, AT(OUTPUT, c), convert_any(type, TYPE(OUTPUT), bits));
}
