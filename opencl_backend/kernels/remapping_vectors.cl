// A shifted copy with edges, for types of up to 32 bits and an output without merged or swizzled axes.
//
// A work-item owns RUNS runs of 128 bits of the output buffer, so that whole sectors are written wherever the
// rows begin. It reads each element by itself, at c + FROM, and EDGE says what lies off the input. If the input
// IS_PART of a concatenation, what lies off it is left to the other launches.

#include "edges.h"
#include "locate.h"
#include "vectors.h"

#define BITS size_in_bits(TYPE(OUTPUT))
#define WIDTH (128 / BITS)

// Sets `from` to the input's element for c. False if there is none, and the constant stands for it.
INLINE bool find_source(const index_t* c, index_t* from, PARAMS) {
    bool is_found = true;
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) {
        const index_t position = c[a] + FROM(a), extent = EXTENT(INPUT, a);
        const bool stays_inside = FROM(a) >= 0 && FROM(a) + EXTENT(OUTPUT, a) <= extent;
        is_found &= stays_inside || EDGE > EDGE_ZERO || (uindex_t)position < (uindex_t)extent;
        from[a] = stays_inside || EDGE <= EDGE_ZERO ? position : folded_back(EDGE, position, extent);
    }
    return is_found;
}

__kernel void remapping_vectors(IN input, OUT output, PARAMS) {
    run_t runs[RUNS];
    uint is_data[RUNS];
    const index_t own = (index_t)get_group_id(0) * RUNS * GROUP + get_local_id(0);
    UNROLL for (int r = 0; r < RUNS; r++) {
        const index_t first = (own + r * GROUP) * WIDTH;
        const run_t nothing = {{0, 0, 0, 0}};
        runs[r] = nothing, is_data[r] = 0;
        index_t c[MAX_RANK], from[MAX_RANK];
        UNROLL for (int k = 0; k < WIDTH; k++) {
            if (k == 0 || DIGITS(1) % WIDTH || DIGITS(3) != 1) locate(first + k, c, params);
            else c[DIGITS(2)]++;
            if (first + (SLOTS % WIDTH ? k : 0) >= SLOTS || (SLOTS != COUNT(OUTPUT) && !is_in_output(c, params))) continue;
            const bool is_found = find_source(c, from, params);
            is_data[r] |= (uint)(is_found || !IS_PART) << k;
            put_element(&runs[r], BITS, k, is_found ? LOAD_BITS(INPUT, input, AT(INPUT, from)) : constant_bits(params));
        }
    }
    UNROLL for (int r = 0; r < RUNS; r++) store_data(output, BITS, (own + r * GROUP) * WIDTH, runs[r], WIDTH, is_data[r]);
}
