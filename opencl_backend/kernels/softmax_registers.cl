// softmax on layouts whose digits can be walked together, with each row held in registers.
//
// TILES walks from row to row and TERMS along one, both in the order of memory. A work-group takes SIDE rows,
// and SPLIT of its items share each row, holding HELD terms apiece. LANES neighbouring items take neighbouring
// terms; that is 1 if neighbouring addresses belong to different rows. The first IDLE_ROWS of the launch are no rows.
//
// A row that is too long for a group is cut into CHUNKS. With EXCHANGES their groups share the maximum and the sum
// as in exchange.h. Otherwise it takes three launches: PASS 0 leaves each chunk's maximum in `partials`, PASS 1 its
// sum, and PASS 2 writes the result.

#include "digit_walk.h"
#include "exchange.h"
#include "softmax.h"
#include "vectors.h"

#define SIDE (GROUP / SPLIT)
#define EACH_HELD(i) UNROLL for (int i = 0; i < HELD; i++)
#define EACH_CHUNK(each) for (index_t each = me->member; each < CHUNKS; each += SPLIT)
#define MAXIMUM_OF(each) partials[2 * me->row * CHUNKS + (each)]
#define SUM_OF(each) partials[(2 * me->row + 1) * CHUNKS + (each)]
#define IS_ONE_PASS (CHUNKS == 1 || EXCHANGES)
#define ADD(a, b) ((a) + (b))

typedef struct {
    index_t row, chunk, side, member, source, target;
    bool has_row;
} share_t;

INLINE void find_share(share_t* me, index_t group, index_t item, PARAMS) {
    me->side = MOD(DIV(item, LANES), SIDE);
    me->member = DIV(item, LANES * SIDE) * LANES + MOD(item, LANES);
    me->row = DIV(group, CHUNKS) * SIDE + me->side - IDLE_ROWS;
    me->chunk = MOD(group, CHUNKS);
    place_t place = {SOURCE_START, TARGET_START, {0, 0, 0, 0}};
    ADVANCE(place, TILES, max(me->row, (index_t)0))
    me->source = place.source, me->target = place.target;
    me->has_row = ((TILE_COUNT % SIDE == 0 && !IDLE_ROWS) || (uindex_t)me->row < (uindex_t)TILE_COUNT) && IS_WITHIN(place, TILE_LIMIT);
}

// Whether this item has an i-th term, and where it is.
INLINE bool find_term(place_t* found, const share_t* me, int i, PARAMS) {
    const index_t term = (me->chunk * HELD + i) * SPLIT + me->member;
    place_t place = {me->source, me->target, {0, 0, 0, 0}};
    ADVANCE(place, TERMS, term)
    *found = place;
    return (TERM_COUNT == CHUNKS * HELD * SPLIT || term < TERM_COUNT) && IS_WITHIN(place, TERM_LIMIT);
}

// A missing term is -inf, which adds nothing to the sum. Returns this item's part of the maximum.
INLINE float read_terms(float* held, const share_t* me, __global const uchar* input, __global long* partials, PARAMS) {
    float largest = -INFINITY;
    place_t place;
    EACH_HELD(i) {
        const bool has_term = find_term(&place, me, i, params);
        // A conversion inside the test would make each read wait for the one before, so 16 bits are read in any case.
        const bool reads = has_term || TYPE(INPUT) != TYPE_F32;
        const float term = reads ? LOAD_REAL(INPUT, input, has_term ? place.source : me->source) : 0;
        held[i] = has_term ? term : -INFINITY;
    }
    if (IS_ONE_PASS || PASS == 0) EACH_HELD(i) largest = softmax_larger(largest, held[i]);
    else EACH_CHUNK(each) largest = softmax_larger(largest, as_float((int)MAXIMUM_OF(each)));
    return largest;
}

// Reads the output at both ends of each line, where padding leaves a sector partly written; see reorder_tiled.cl.
// LINE is the pitch of the lines, and the places of a line's first and last element.
INLINE void read_line_ends(uint* touched, const share_t* me, __global const uchar* output, PARAMS) {
    EACH_HELD(i) {
        place_t place;
        const bool has_term = find_term(&place, me, i, params);
        const index_t position = MOD(ROWS_RUN_ALONG_LINES ? place.target : me->target, LINE(0));
        touched[i] = 0;
        if (has_term && (position == LINE(1) || position == LINE(2))) touched[i] = *ADDRESS(output, size_in_bits(TYPE(OUTPUT)), place.target);
    }
}

INLINE uint merged(const uint* touched, PARAMS) {
    uint all = 0;
    EACH_HELD(i) all |= touched[i];
    return all;
}

// Returns this item's part of the sum.
INLINE long exponentiate(float* held, const share_t* me, float largest, __global long* partials, PARAMS) {
    long total = 0;
    EACH_HELD(i) held[i] = softmax_term(held[i], largest);
    if (IS_ONE_PASS || PASS == 1) EACH_HELD(i) total += softmax_units(held[i], params);
    else if (PASS == 2) EACH_CHUNK(each) total += SUM_OF(each);
    return total;
}

INLINE void finish(const float* held, const share_t* me, float largest, long total, __global uchar* output, __global long* partials, PARAMS) {
    const float factor = softmax_factor(largest, total, params);
    place_t place;
    if (PASS == 2) {
        EACH_HELD(i) if (find_term(&place, me, i, params)) STORE_REAL(OUTPUT, output, place.target, held[i] * factor);
    } else if (me->member == 0) {
        if (PASS == 0) MAXIMUM_OF(me->chunk) = as_int(largest);
        else SUM_OF(me->chunk) = total;
    }
}

#if EXCHANGES
#define POST_OF(word, each) ((3 * me->row + (word)) * CHUNKS + (each))

// These two post the chunk's part, and return this item's share of the parts of all chunks.
INLINE float exchange_largest(float largest, const share_t* me, __global long* posts, __local int* gives_up, PARAMS) {
    if (me->member == 0) post(posts, POST_OF(0, me->chunk), as_uint(largest));
    EACH_CHUNK(each) largest = softmax_larger(largest, as_float(await_post(posts, POST_OF(0, each), gives_up, params)));
    return largest;
}

// A sum is below 2^62, and travels in two words of 31 bits.
INLINE long exchange_total(long part, const share_t* me, __global long* posts, __local int* gives_up, PARAMS) {
    if (me->member == 0) UNROLL for (int high = 0; high < 2; high++) post(posts, POST_OF(1 + high, me->chunk), part >> 31 * high & INT_MAX);
    ulong total = 0;
    for (index_t word = me->member; word < 2 * CHUNKS; word += SPLIT)
        total += (ulong)await_post(posts, POST_OF(1, word), gives_up, params) << (word < CHUNKS ? 0 : 31);
    return total;
}

// Turns the fold of a chunk into that of its row.
#define FOLD_CHUNKS(EXCHANGE, GATHER, type, value)                              \
    __local type value##_parts[GROUP];                                          \
    if (me.has_row) value = EXCHANGE(value, &me, partials, &gives_up, params);  \
    FOLD_ROW(GATHER, value##_parts, value)                                      \
    me.has_row &= !gives_up;
#else
#define FOLD_CHUNKS(EXCHANGE, GATHER, type, value)
#endif

// Folds what `count` members of a row have put in local memory, from `first` on and `step` apart.
#define PEER(member) shared[(DIV(member, LANES) * SIDE + side) * LANES + MOD(member, LANES)]
#define DEFINE_GATHER(NAME, type, FOLD)                                                                \
    INLINE type NAME(__local const type* shared, index_t side, index_t first, int step, int count, PARAMS) { \
        type value = PEER(first);                                                                      \
        UNROLL for (int n = 1; n < count; n++) value = FOLD(value, PEER(first + n * step));            \
        return value;                                                                                  \
    }
DEFINE_GATHER(gather_largest, float, softmax_larger)
DEFINE_GATHER(gather_total, long, ADD)

// Gives every item the fold of `value` over its row: FAN members fold a share each, then all fold those.
// The global fence puts the reads of the ends before the stores of other items.
#define FOLD_ROW(GATHER, shared, value)                                                             \
    shared[item] = value;                                                                           \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                   \
    if (me.member < FAN) shared[item] = GATHER(shared, me.side, me.member, FAN, SPLIT / FAN, params); \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                            \
    if (me.has_row) value = GATHER(shared, me.side, 0, 1, FAN, params);

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void softmax_registers(IN input, OUT output, __global long* partials, PARAMS) {
    __local float largests[GROUP];
    __local long totals[GROUP];
    __local volatile uchar arrived[GROUP];
    const index_t item = MOD(get_local_id(0), GROUP);
    share_t me;
    // The middle pass runs backwards, so that each pass starts on what is still in the cache.
    find_share(&me, PASS == 1 ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0), item, params);
    BEGIN_EXCHANGE(partials, me.has_row)
    float held[CAPACITY(HELD, MAX_HELD)];
    uint touched[CAPACITY(HELD, MAX_HELD)];
    const bool reads_ends = HAS_GAPS && me.has_row;
    if (reads_ends) read_line_ends(touched, &me, output, params);
    // PoCL takes a minute to build barriers among loops that every item enters, so each step is conditional.
    float largest = me.has_row ? read_terms(held, &me, input, partials, params) : 0;
    FOLD_ROW(gather_largest, largests, largest)
    FOLD_CHUNKS(exchange_largest, gather_largest, float, largest)
    long total = me.has_row ? exponentiate(held, &me, largest, partials, params) : 0;
    if (reads_ends) arrived[item] = merged(touched, params);
    FOLD_ROW(gather_total, totals, total)
    FOLD_CHUNKS(exchange_total, gather_total, long, total)
    END_EXCHANGE(partials)
    if (me.has_row) finish(held, &me, largest, total, output, partials, params);
}
