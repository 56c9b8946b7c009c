// From a number to a coordinate of the output; ops/locate.py plans the digits.

#include "clref.h"

// DIGITS is a count, then from the innermost digit outwards: its radix, its axis and its step on that axis.
// The coordinate starts at -LOWER.
INLINE void locate(index_t number, index_t* c, PARAMS) {
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) c[a] = -LOWER(a);
    UNROLL for (int d = 0; d < DIGITS(0); d++) {
        c[DIGITS(3 * d + 2)] += (d == DIGITS(0) - 1 ? number : MOD(number, DIGITS(3 * d + 1))) * DIGITS(3 * d + 3);
        number = DIV(number, DIGITS(3 * d + 1));
    }
}

INLINE bool is_in_output(const index_t* c, PARAMS) {
    bool inside = true;
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) inside &= (uindex_t)c[a] < (uindex_t)EXTENT(OUTPUT, a);
    return inside;
}

// Whether c is data, or a spare lane that may get a zero. Those zeros make a sector of memory whole.
INLINE bool may_write(const index_t* c, PARAMS) {
    bool inside = true;
    UNROLL for (int a = 0; a < RANK(OUTPUT); a++) inside &= (uindex_t)c[a] < (uindex_t)WRITTEN(a);
    return inside;
}
