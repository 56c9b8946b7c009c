// mvn with a work-group's items sharing each row, which they read once; see row_tree.h.
// It gives the same bits as the general kernel.

#include "rows.h"

INLINE int fold_kind(int stage, PARAMS) { return FOLD_SUM; }

INLINE float fold_operand(int stage, float x, float total, PARAMS) {
    if (stage == 0) return x;
    const float centred = x - total / (float)TERMS;
    return centred * centred;
}

#include "row_tree.h"

__kernel void mvn_tree(IN input, OUT output, __global float* partials, PARAMS) {
    FOLD_ROWS(total, squares)
    const bool is_spare = ROW_SLOTS > ROWS && me->slot < ROW_SLOTS && !is_in_output(me->first, params) && may_write(me->first, params);
    if (!(me->has_row || is_spare) || PASS < FOLDS) return;
    const float mean = total / (float)TERMS, deviation = NORMALIZE_VARIANCE ? sqrt(squares / (float)TERMS + EPSILON) : 1;
    EACH_VECTOR(i, k) {
        TERM_AT(OUTPUT, me, term_of(me, i, k, params), offset)
        run_t run = {{0, 0, 0, 0}};
        if (!has_term(me, i, k, params)) continue;
        if (!is_spare) EACH(w, WIDTH) put_real(&run, TYPE(OUTPUT), w, (held[i * RUN + k + w] - mean) / deviation);
        store_run(ADDRESS(output, REAL_BITS(TYPE(OUTPUT)), offset), WIDTH * REAL_BITS(TYPE(OUTPUT)), run);
    }
}
