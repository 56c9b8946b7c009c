// Reductions. A row is the TERMS elements that differ only on the reduced axes, in C order; there are ROWS.
// ROW_SHAPE and KEPT_SHAPE are the input's shape with 1 on the kept axes, and on the reduced ones.

#include "clref.h"
#include "elementary.h"

// Declares c as the first element of this work-item's row, and ends the work-items beyond the last row.
#define OWN_ROW(c)                                                                                           \
    index_t c[MAX_RANK];                                                                                     \
    if (get_global_id(0) >= (size_t)ROWS) return;                                                            \
    {                                                                                                        \
        index_t rest = get_global_id(0);                                                                     \
        UNROLL for (int a = RANK(INPUT) - 1; a >= 0; a--) c[a] = MOD(rest, KEPT_SHAPE(a)), rest = DIV(rest, KEPT_SHAPE(a)); \
    }

// Moves c to the next element of its row, and from the last back to the first.
INLINE void advance(index_t* c, PARAMS) {
    bool carry = true;
    UNROLL for (int a = RANK(INPUT) - 1; a >= 0; a--)
        if (carry && ROW_SHAPE(a) > 1) {
            carry = ++c[a] == ROW_SHAPE(a);
            if (carry) c[a] = 0;
        }
}

#define EACH_TERM(term, c) for (index_t term = 0; term < TERMS; term++, advance(c, params))

// A pairwise fold: neighbours first, then neighbouring results. Level n holds a finished run of 2^n terms.
enum { FOLD_SUM, FOLD_PROD, FOLD_MAX, FOLD_MIN };

INLINE float fold_two(int fold, float a, float b) {
    return fold == FOLD_SUM ? a + b : fold == FOLD_PROD ? a * b : fold == FOLD_MAX ? maximum(a, b) : minimum(a, b);
}

// Takes in the next of `count` terms. After the last one, it returns the result.
INLINE float fold_term(int fold, float* levels, index_t term, index_t count, float value) {
    const bool is_last = term == count - 1;
    int level = 0;
    for (; term & 1 || (is_last && term); term >>= 1, level++)
        if (term & 1) value = fold_two(fold, levels[level], value);
    return levels[level] = value;
}
