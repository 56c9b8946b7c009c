// What the pooling kernels share. The window's macros take 0, 1 or 2 for the last three axes of the tensor.
// An average is one f32 sum over its taps in ascending order, and one division.

#include "clref.h"
#include "elementary.h"

enum { POOL_MAX, POOL_AVERAGE, POOL_AVERAGE_NO_PADDING };

#define POOLED_AXIS(w) (RANK(INPUT) - 3 + (w))
// The result before any tap.
#define POOL_NEUTRAL (MODE == POOL_MAX ? NAN : 0.0f)

// How many taps of an output's window lie before the position `bound`.
INLINE index_t taps_before(int w, index_t output, index_t bound, PARAMS) {
    const index_t distance = bound - ORIGIN(w) - output * STRIDE(w);
    return distance <= 0 ? 0 : min((index_t)TAPS(w), CEIL_DIV(distance, DILATION(w)));
}

// One axis's factor of the divisor.
INLINE float counted_taps(int w, index_t output, PARAMS) {
    const index_t end = EXTENT(INPUT, POOLED_AXIS(w)) + COUNTED_MARGIN(w);
    return taps_before(w, output, end, params) - taps_before(w, output, -COUNTED_MARGIN(w), params);
}
