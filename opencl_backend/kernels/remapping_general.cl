// concatenation, crop, permute, reshape, border and tile between any layouts of one type.
// One work-item per element c of WALKED: the output, or for concatenation the input that this launch places.
// It writes at c + TO. It reads at c + FROM, on the input axes ORDER, and EDGE says what lies off the input.

#include "clref.h"

enum { EDGE_CONSTANT, EDGE_ZERO, EDGE_NEAREST, EDGE_MIRROR, EDGE_MIRROR_101, EDGE_WRAP };

INLINE index_t folded_back(int edge, index_t position, index_t extent) {
    if (position >= 0 && position < extent) return position;
    if (edge == EDGE_WRAP) return position < 0 ? extent - 1 - MOD(-1 - position, extent) : MOD(position, extent);
    if (edge == EDGE_NEAREST) return position < 0 ? 0 : extent - 1;
    const index_t repeated = edge == EDGE_MIRROR;
    return position < 0 ? -position - repeated : extent - 2 + repeated - (position - extent);
}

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
    ulong bits = 0;
    if (is_constant) UNROLL for (int quarter = 0; quarter < 4; quarter++) bits |= (ulong)CONSTANT(quarter) << 16 * quarter;
    else bits = LOAD_BITS(INPUT, input, AT(INPUT, from));
    STORE_BITS(OUTPUT, output, AT(OUTPUT, c), bits);
}
