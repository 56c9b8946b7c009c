// Negation, with a choice of faults.

#include "clref.h"

enum { RIGHT, WRONG_IN_LANE_16, ZEROES_NEXT_FEATURE, SETS_NEXT_FEATURE, CRASHES };

__kernel void negate(IN input, IN slope, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const float value = LOAD_FLOAT(INPUT, input, AT(INPUT, c));
    STORE_FLOAT(OUTPUT, output, AT(OUTPUT, c), FAULT == WRONG_IN_LANE_16 && c[1] == 16 ? value : -value);
    if (FAULT == CRASHES) output[get_global_id(0) + (1L << 56)] = 1;
    if (c[1] != EXTENT(OUTPUT, 1) - 1 || FAULT < ZEROES_NEXT_FEATURE) return;
    c[1]++;
    STORE_FLOAT(OUTPUT, output, AT(OUTPUT, c), FAULT == SETS_NEXT_FEATURE ? 1.0f : 0.0f);
}
