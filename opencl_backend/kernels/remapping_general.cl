// concatenation, crop, permute, reshape, border and tile between any layouts of one type.
// One work-item per element c of WALKED: the output, or for concatenation the input that this launch places.
// It writes at c + TO. It reads at c + FROM, on the input axes ORDER, and EDGE says what lies off the input.

#include "edges.h"

__kernel void remapping_general(IN input, OUT output, __global const uchar* walked, PARAMS) {
    OWN_ELEMENT(WALKED, c)
    index_t from[MAX_RANK];
    bool is_constant = false;
    if (IN_C_ORDER) {
        SAME_IN_C_ORDER(OUTPUT, c, INPUT, from)
    } else {
        UNROLL for (int a = 0; a < RANK(OUTPUT); a++) {
            const index_t position = c[a] + FROM(a), extent = EXTENT(INPUT, ORDER(a));
            is_constant |= EDGE <= EDGE_ZERO && (position < 0 || position >= extent);
            from[ORDER(a)] = folded_back(EDGE, position, extent);
            c[a] += TO(a);
        }
    }
    const ulong bits = is_constant ? constant_bits(params) : LOAD_BITS(INPUT, input, AT(INPUT, from));
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), bits);
}
