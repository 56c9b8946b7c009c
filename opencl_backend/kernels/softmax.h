// The steps of softmax. Its terms are summed as integers in units of 1 / ONE, so every order gives the same bits.

#include "clref.h"
#include "elementary.h"

// A NaN wins, and so reaches the whole row.
INLINE float softmax_larger(float a, float b) { return b > a || b != b ? b : a; }

// exp(x - largest). It needs no test for NaN, since `softmax_factor` then makes one.
INLINE float softmax_term(float x, float largest) {
    const float difference = x - largest;
    return exp_within(difference > -EXP_LIMIT ? difference : -EXP_LIMIT, 0);
}

INLINE long softmax_units(float term, PARAMS) { return (long)(term * ONE); }

INLINE float softmax_factor(float largest, long total, PARAMS) {
    return fabs(largest) < INFINITY ? ONE / (float)total : NAN;
}
