// A concatenation of up to four parts along AXIS, in one launch; see output_runs.h. Part n begins at START(n).

#include "clref.h"

#define OPERANDS IN part0, IN part1, IN part2, IN part3
#define TRY_PART(n)                                                                                   \
    if (n == 0 || (PRESENT(PART##n) && c[AXIS] >= START(n))) {                                        \
        index_t from[MAX_RANK];                                                                       \
        UNROLL for (int a = 0; a < RANK(OUTPUT); a++) from[a] = c[a] - (a == AXIS ? START(n) : 0);    \
        source = part##n, offset = AT(PART##n, from);                                                 \
    }

// The part is chosen first, so that items with different parts still share one read.
// Each later part overrides the earlier ones: Intel's CPU runtime picks the wrong buffer in a chain of `else if`.
INLINE uint joined_element(OPERANDS, const index_t* c, PARAMS) {
    __global const uchar* source;
    index_t offset;
    TRY_PART(0) TRY_PART(1) TRY_PART(2) TRY_PART(3)
    return LOAD_BITS(OUTPUT, source, offset);
}

#define ELEMENT(c) joined_element(part0, part1, part2, part3, c, params)
#include "output_runs.h"
