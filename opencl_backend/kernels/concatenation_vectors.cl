// A concatenation of up to four parts along AXIS, in one launch; see output_runs.h. Part n begins at START(n).

#include "clref.h"

#define OPERANDS IN part0, IN part1, IN part2, IN part3
#define HAS_REACHED(n) (PRESENT(PART##n) && c[AXIS] >= START(n))
#define TAKE_PART(n)                                                                               \
    {                                                                                              \
        index_t from[MAX_RANK];                                                                    \
        UNROLL for (int a = 0; a < RANK(OUTPUT); a++) from[a] = c[a] - (a == AXIS ? START(n) : 0); \
        source = part##n, offset = AT(PART##n, from);                                              \
    }

// The part is chosen first, so that items with different parts still share one read.
INLINE uint joined_element(OPERANDS, const index_t* c, PARAMS) {
    __global const uchar* source;
    index_t offset;
    if (HAS_REACHED(3)) TAKE_PART(3)
    else if (HAS_REACHED(2)) TAKE_PART(2)
    else if (HAS_REACHED(1)) TAKE_PART(1)
    else TAKE_PART(0)
    return LOAD_BITS(OUTPUT, source, offset);
}

#define ELEMENT(c) joined_element(part0, part1, part2, part3, c, params)
#include "output_runs.h"
