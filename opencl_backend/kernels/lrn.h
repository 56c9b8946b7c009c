// What the lrn kernels share. Everything is f32, so that the squares of f16 values cannot overflow.

#include "clref.h"
#include "elementary.h"

// alpha / D at row y and column x.
INLINE float lrn_scale(index_t y, index_t x, PARAMS) {
    if (ACROSS) return ALPHA / (float)DIVIDER;
    const float rows = y == EXTENT(INPUT, 2) - 1 ? LAST_DIVIDER : DIVIDER;
    const float columns = x == EXTENT(INPUT, 3) - 1 ? LAST_DIVIDER : DIVIDER;
    return ALPHA / (DIVIDER == LAST_DIVIDER ? (float)DIVIDER * (float)DIVIDER : rows * columns);
}

INLINE float lrn_result(float value, float squares, float scale, PARAMS) {
    return value * power(fma(scale, squares, K), -BETA);
}
