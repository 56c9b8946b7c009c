// The pairwise fold of rows.h, shared among the items of a work-group, with each row of floats held in registers.
// It gives the same bits, since it cuts a row only at multiples of powers of two. ops/row_tree.py plans it.
//
// A work-group takes SIDE rows, and SPLIT of its items share each. An item holds PIECES runs of RUN neighbouring
// terms, which it reads WIDTH at a time. The fold of a run is a leaf in local memory, and three levels that each
// fold FAN neighbours lead from the leaves to the result.
//
// An op has one or two FOLDS. A row that is too long for a group is cut into CHUNKS, and takes a launch for each
// fold and one for the result. Launch PASS leaves each chunk's part of that fold in `partials`, and finishes the
// earlier folds from there. With EXCHANGES there is only the last launch, whose groups share their parts as in
// exchange.h.
//
// The includer defines fold_kind(stage) and fold_operand(stage, x, result of the first fold).

#include "exchange.h"
#include "locate.h"
#include "real_runs.h"
#include "row_sharing.h"
#include "rows.h"

#define FAN 16
#define BITS REAL_BITS(TYPE(INPUT))
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
#define EACH_VECTOR(i, k) EACH(i, PIECES) UNROLL for (int k = 0; k < RUN; k += WIDTH)
// A gap after every 32 values keeps items that read FAN values each in different banks.
#define SPREAD(n) ((n) + DIV(n, 32))
#define PLACE_OF_PART(stage, chunk) (((stage) * ROW_SLOTS + me->slot) * CHUNKS + (chunk))
#if EXCHANGES
#define WRITE_PART(stage, value) post(partials, PLACE_OF_PART(stage, me->chunk), as_uint(value))
#define READ_PART(stage, chunk) as_float(await_post(partials, PLACE_OF_PART(stage, chunk), me->gives_up, params))
#else
#define WRITE_PART(stage, value) partials[PLACE_OF_PART(stage, me->chunk)] = (value)
#define READ_PART(stage, chunk) partials[PLACE_OF_PART(stage, chunk)]
#endif

typedef struct {
    index_t first[MAX_RANK], slot, chunk, side, member;
    bool has_row;
    __local int* gives_up;
} share_t;

// Rows have slots in the order of the input's memory. The slots of spare lanes have no row.
INLINE void find_share(share_t* me, PARAMS) {
    const index_t item = MOD(get_local_id(0), GROUP);
    // The middle pass runs backwards, so that each pass starts on what is still in the cache.
    const index_t group = PASS == 1 && CHUNKS > 1 && !EXCHANGES ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0);
    me->side = SIDE_OF(item), me->member = MEMBER_OF(item);
    me->slot = DIV(group, LAUNCHED_CHUNKS) * SIDE + me->side;
    me->chunk = MOD(group, LAUNCHED_CHUNKS);
    locate(me->slot, me->first, params);
    me->has_row = me->slot < ROW_SLOTS;
    EACH(a, RANK(INPUT)) me->has_row &= me->first[a] < KEPT_SHAPE(a);
}

INLINE index_t term_of(const share_t* me, int piece, int k, PARAMS) {
    return ((me->chunk * PIECES + piece) * SPLIT + me->member) * RUN + k;
}

// Most terms need no test.
INLINE bool has_term(const share_t* me, int piece, int k, PARAMS) {
    return ((CHUNKS - 1) * PIECES + piece + 1) * SPLIT * RUN <= TERMS || term_of(me, piece, k, params) < TERMS;
}

// Declares `offset` as that of a term in T. Its PITCH is the step from term to term, or 0 if that varies.
#define TERM_AT(T, me, term, offset)                                                      \
    index_t offset;                                                                       \
    {                                                                                     \
        index_t c[MAX_RANK], rest = T##_PITCH ? 0 : term;                                 \
        UNROLL for (int a = RANK(INPUT) - 1; a >= 0; a--)                                 \
            c[a] = me->first[a] + MOD(rest, ROW_SHAPE(a)), rest = DIV(rest, ROW_SHAPE(a)); \
        offset = AT(T, c) + term * T##_PITCH;                                             \
    }

INLINE void read_terms(float* held, const share_t* me, __global const uchar* input, PARAMS) {
    EACH_VECTOR(i, k) {
        TERM_AT(INPUT, me, term_of(me, i, k, params), offset)
        run_t run = {{0, 0, 0, 0}};
        if (has_term(me, i, k, params)) run = load_run(ADDRESS(input, BITS, offset), WIDTH * BITS);
        EACH(w, WIDTH) held[i * RUN + k + w] = real_of(&run, TYPE(INPUT), w);
    }
}

// What stands for a missing term: it leaves every bit of the other operand as it is.
INLINE float neutral(int fold) { return fold == FOLD_SUM ? -0.0f : fold == FOLD_PROD ? 1 : NAN; }

INLINE float fold_few(int fold, float* values, int count) {
    EACH(level, 4) UNROLL for (int i = 0; i < FAN; i += 2 << level)
        if (i + (1 << level) < count) values[i] = fold_two(fold, values[i], values[i + (1 << level)]);
    return values[0];
}

INLINE void grow_leaves(__local float* tree, const float* held, const share_t* me, int stage, bool of_parts, float earlier, __global float* partials, PARAMS) {
    const int fold = fold_kind(stage, params);
    if (of_parts) {
        float levels[INDEX_BITS], value = 0;
        for (index_t n = 0, chunk = me->member * CHUNK_RUN; n < CHUNK_RUN; n++, chunk++)
            value = fold_term(fold, levels, n, CHUNK_RUN, chunk < CHUNKS ? READ_PART(stage, chunk) : neutral(fold));
        tree[SPREAD(me->member)] = value;
        return;
    }
    EACH(i, PIECES) {
        float values[FAN];
        EACH(k, RUN)
            values[k] = has_term(me, i, k - k % WIDTH, params) ? fold_operand(stage, held[i * RUN + k], earlier, params) : neutral(fold);
        tree[SPREAD(i * SPLIT + me->member)] = fold_few(fold, values, RUN);
    }
}

// The fold of the n-th FAN of a level's `count` values.
INLINE float fold_fan(int fold, __local const float* level, int count, int n) {
    float values[FAN];
    EACH(k, min(count, FAN)) values[k] = count % FAN == 0 || n * FAN + k < count ? level[SPREAD(n * FAN) + k] : neutral(fold);
    return fold_few(fold, values, min(count, FAN));
}

INLINE void fold_level(int fold, __local const float* level, int count, __local float* next, const share_t* me, PARAMS) {
    EACH(round, CEIL_DIV(count, FAN * SPLIT)) {
        const int n = round * SPLIT + me->member;
        if (n * FAN < count) next[SPREAD(n)] = fold_fan(fold, level, count, n);
    }
}

// Gives every item of a row the fold of its chunk, or that `of_parts` of all chunks, if this launch has come that far.
// PoCL takes a minute to build barriers among loops that every item enters, so each step is conditional.
INLINE float fold_row(__local float* trees, const float* held, const share_t* me, int stage, bool of_parts, float earlier, __global float* partials, PARAMS) {
    const bool takes_part = me->has_row && stage < FOLDS && stage <= PASS;
    const int fold = fold_kind(stage, params), leaves = of_parts ? SPLIT : PIECES * SPLIT;
    __local float* tree = trees + me->side * TREE_WORDS;
    if (takes_part) grow_leaves(tree, held, me, stage, of_parts, earlier, partials, params);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (takes_part) fold_level(fold, tree, leaves, tree + SECOND_LEVEL, me, params);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (takes_part) fold_level(fold, tree + SECOND_LEVEL, CEIL_DIV(leaves, FAN), tree + THIRD_LEVEL, me, params);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!takes_part) return 0;
    const float result = fold_fan(fold, tree + THIRD_LEVEL, CEIL_DIV(leaves, FAN * FAN), 0);
    if (CHUNKS > 1 && !of_parts && me->member == 0) WRITE_PART(stage, result);
    return result;
}

#if EXCHANGES
#define FOLD(result, stage, earlier)                                                        \
    me->gives_up = &gives_up;                                                               \
    fold_row(trees, held, me, stage, false, earlier, partials, params);                     \
    const float result = fold_row(trees, held, me, stage, true, earlier, partials, params); \
    me->has_row &= !gives_up;
#else
#define FOLD(result, stage, earlier) \
    const float result = fold_row(trees, held, me, stage, CHUNKS > 1 && stage < PASS, earlier, partials, params);
#endif

// Declares `me`, the terms `held`, and the results of the two folds.
#define FOLD_ROWS(first_result, second_result)                                         \
    __local float trees[CAPACITY(SIDE * TREE_WORDS, MAX_LOCAL_WORDS)];                 \
    share_t share, *me = &share;                                                       \
    find_share(me, params);                                                            \
    BEGIN_EXCHANGE(partials, me->has_row)                                              \
    float held[CAPACITY(PIECES * RUN, MAX_HELD)];                                      \
    if (me->has_row && LAUNCHED_CHUNKS == CHUNKS) read_terms(held, me, input, params); \
    FOLD(first_result, 0, 0)                                                           \
    FOLD(second_result, 1, first_result)                                               \
    END_EXCHANGE(partials)
