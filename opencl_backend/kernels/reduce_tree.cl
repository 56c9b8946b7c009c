// reduce of floats, with a work-group's items sharing each row; see row_tree.h. It gives the general kernel's bits.

#include "reduce.h"

INLINE int mode_of(int stage, PARAMS) { return stage < FOLDS - 1 ? LARGEST : MODE; }

INLINE int fold_kind(int stage, PARAMS) { return fold_of(mode_of(stage, params)); }

INLINE float fold_operand(int stage, float x, float largest, PARAMS) {
    return stage ? real_term(LOG_SUM_EXP, x, shift_of(largest)) : MODE == LOG_SUM_EXP ? x : real_term(MODE, x, 0);
}

#include "row_tree.h"

__kernel void reduce_tree(IN input, OUT output, __global float* partials, PARAMS) {
    FOLD_ROWS(first, second)
    if (!me->has_row || me->member || PASS < FOLDS) return;
    index_t row = 0;
    EACH(a, RANK(INPUT)) row = row * KEPT_SHAPE(a) + me->first[a];
    const float result = real_result(FOLDS == 1 ? first : second, FOLDS == 1 ? 0 : shift_of(first), params);
    store_result(output, row, float_to_bits(TYPE(OUTPUT), result), params);
}
