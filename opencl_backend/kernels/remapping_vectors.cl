// A shifted copy with edges; see output_runs.h. It reads at c + FROM, and EDGE says what lies off the input.

#include "edges.h"

INLINE uint shifted_element(__global const uchar* input, const index_t* c, PARAMS) {
    index_t from[MAX_RANK];
    bool is_found = true;
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) {
        const index_t position = c[a] + FROM(a), extent = EXTENT(INPUT, a);
        const bool stays_inside = FROM(a) >= 0 && FROM(a) + EXTENT(OUTPUT, a) <= extent;
        is_found &= stays_inside || EDGE > EDGE_ZERO || (uindex_t)position < (uindex_t)extent;
        from[a] = stays_inside || EDGE <= EDGE_ZERO ? position : folded_back(EDGE, position, extent);
    }
    return is_found ? LOAD_BITS(INPUT, input, AT(INPUT, from)) : constant_bits(params);
}

#define OPERANDS IN input
#define ELEMENT(c) shifted_element(input, c, params)
#include "output_runs.h"
