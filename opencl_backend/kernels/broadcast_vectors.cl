// broadcast for types of up to 32 bits, into a format without merged or swizzled axes.
//
// A work-item owns ROUNDS runs of 128 bits of the output buffer. A run that is all data is stored as one
// vector; from any other, only the data is stored.

#include "locate.h"
#include "vectors.h"

#define ROUNDS 4
#define BITS size_in_bits(TYPE(OUTPUT))
#define WIDTH (128 / BITS)

__kernel void broadcast_vectors(IN input, OUT output, PARAMS) {
    UNROLL for (int round = 0; round < ROUNDS; round++) {
        const index_t first = (((index_t)get_group_id(0) * ROUNDS + round) * (index_t)get_local_size(0) + (index_t)get_local_id(0)) * WIDTH;
        if (first >= SLOTS) return;
        index_t c[MAX_RANK], from[MAX_RANK];
        run_t run = {{0, 0, 0, 0}};
        uint is_data = 0;
        UNROLL for (int k = 0; k < WIDTH; k++) {
            if (k == 0 || DIGITS(1) % WIDTH || DIGITS(3) != 1) locate(first + k, c, params);
            else c[DIGITS(2)]++;
            bool inside = SLOTS % WIDTH == 0 || first + k < SLOTS;
            UNROLL for (int a = 0; a < RANK(OUTPUT); a++) {
                inside = inside && (SLOTS == COUNT(OUTPUT) || (uindex_t)c[a] < (uindex_t)EXTENT(OUTPUT, a));
                const index_t period = EXTENT(INPUT, INPUT_ORDER(a));
                from[INPUT_ORDER(a)] = period == EXTENT(OUTPUT, a) ? c[a] : MOD(c[a], period);
            }
            if (inside) put_element(&run, BITS, k, LOAD_BITS(INPUT, input, AT(INPUT, from)));
            is_data |= (uint)inside << k;
        }
        if (is_data == (1u << WIDTH) - 1) store_run(ADDRESS(output, BITS, first), 128, run);
        else UNROLL for (int k = 0; k < WIDTH; k++)
            if (is_data >> k & 1) STORE_BITS(OUTPUT, output, first + k, element_of(&run, BITS, k));
    }
}
