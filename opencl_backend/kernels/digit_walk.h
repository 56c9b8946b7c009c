// A walk over the digits that two layouts share; ops/digit_walk.py plans it.
// A list of steps is a count, then for each step: its radix, two strides, and its weight in four counters.

#include "clref.h"

typedef struct { index_t source, target, counters[4]; } place_t;

// Moves `place` to the element with this number in a list of steps.
#define ADVANCE(place, STEPS, number)                                                            \
    {                                                                                            \
        index_t rest = number;                                                                   \
        UNROLL for (int s = 0; s < STEPS(0); s++) {                                              \
            const index_t value = s == STEPS(0) - 1 ? rest : MOD(rest, STEPS(7 * s + 1));        \
            rest = DIV(rest, STEPS(7 * s + 1));                                                  \
            place.source += value * STEPS(7 * s + 2);                                            \
            place.target += value * STEPS(7 * s + 3);                                            \
            UNROLL for (int n = 0; n < COUNTERS; n++) place.counters[n] += value * STEPS(7 * s + 4 + n); \
        }                                                                                        \
    }

#define IS_BELOW(place, n, LIMIT) (COUNTERS <= n || place.counters[n] < LIMIT(n))
#define IS_WITHIN(place, LIMIT) \
    (IS_BELOW(place, 0, LIMIT) && IS_BELOW(place, 1, LIMIT) && IS_BELOW(place, 2, LIMIT) && IS_BELOW(place, 3, LIMIT))

INLINE place_t tile_corner(PARAMS) {
    place_t corner = {SOURCE_START, TARGET_START, {0, 0, 0, 0}};
    ADVANCE(corner, TILES, (index_t)get_group_id(0))
    return corner;
}
