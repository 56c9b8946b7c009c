// broadcast between any two layouts of one type. One work-item per output element.

#include "clref.h"

__kernel void broadcast_general(IN input, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    index_t from[MAX_RANK];
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) from[INPUT_ORDER(a)] = MOD(c[a], EXTENT(INPUT, INPUT_ORDER(a)));
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), LOAD_BITS(INPUT, input, AT(INPUT, from)));
}
