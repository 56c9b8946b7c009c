// What lies off the edge of an input, for the remappings.

#include "clref.h"

enum { EDGE_CONSTANT, EDGE_ZERO, EDGE_NEAREST, EDGE_MIRROR, EDGE_MIRROR_101, EDGE_WRAP };

INLINE index_t folded_back(int edge, index_t position, index_t extent) {
    if (position >= 0 && position < extent) return position;
    if (edge == EDGE_WRAP) return position < 0 ? extent - 1 - MOD(-1 - position, extent) : MOD(position, extent);
    if (edge == EDGE_NEAREST) return position < 0 ? 0 : extent - 1;
    const index_t repeated = edge == EDGE_MIRROR;
    return position < 0 ? -position - repeated : extent - 2 + repeated - (position - extent);
}

INLINE ulong constant_bits(PARAMS) {
    ulong bits = 0;
    UNROLL for (int quarter = 0; quarter < 4; quarter++) bits |= (ulong)CONSTANT(quarter) << 16 * quarter;
    return bits;
}
