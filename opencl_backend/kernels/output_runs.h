// Fills an output of a type of up to 32 bits, in a format without merged or swizzled axes, element by element.
// The includer defines OPERANDS, and ELEMENT(c) as the bits of the output at that coordinate.
//
// A work-item owns RUNS runs of 128 bits of the output buffer, so that whole sectors are written wherever the
// rows begin.

#include "locate.h"
#include "vectors.h"

#define BITS size_in_bits(TYPE(OUTPUT))
#define WIDTH (128 / BITS)

__kernel void output_runs(OPERANDS, OUT output, PARAMS) {
    run_t runs[RUNS];
    uint is_written[RUNS];
    const index_t own = (index_t)get_group_id(0) * RUNS * GROUP + get_local_id(0);
    UNROLL for (int r = 0; r < RUNS; r++) {
        const index_t first = (own + r * GROUP) * WIDTH;
        const run_t nothing = {{0, 0, 0, 0}};
        runs[r] = nothing, is_written[r] = 0;
        index_t c[MAX_RANK];
        UNROLL for (int k = 0; k < WIDTH; k++) {
            if (k == 0 || DIGITS(1) % WIDTH || DIGITS(3) != 1) locate(first + k, c, params);
            else c[DIGITS(2)]++;
            if (first + (SLOTS % WIDTH ? k : 0) >= SLOTS) continue;
            is_written[r] |= (uint)(SLOTS == COUNT(OUTPUT) || may_write(c, params)) << k;
            if (SLOTS == COUNT(OUTPUT) || is_in_output(c, params)) put_element(&runs[r], BITS, k, ELEMENT(c));
        }
    }
    UNROLL for (int r = 0; r < RUNS; r++) store_data(output, BITS, (own + r * GROUP) * WIDTH, runs[r], WIDTH, is_written[r]);
}
