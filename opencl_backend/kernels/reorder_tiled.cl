// reorder through local memory, for layouts whose blocks nest and types of up to 32 bits. No mean.
//
// A group moves one tile: it reads vectors in the source's order, converts them, and writes vectors in the
// target's order. Spare lanes of the target get zero. In LOADS and STORES the two strides are the buffer's
// and local memory's.

#include "digit_walk.h"
#include "vectors.h"

#define GROUP 256
#define IN_FLIGHT 8
#define SOURCE_BITS size_in_bits(TYPE(INPUT))
#define TARGET_BITS size_in_bits(TYPE(OUTPUT))
#define LOCAL_BITS (TARGET_BITS < 8 ? 8 : TARGET_BITS)
// True without a look at the work-item's number, if the vectors fill whole rounds.
#define HAS_VECTOR(round, count) ((round) * GROUP + ((count) % GROUP ? item : 0) < (count))

INLINE run_t converted(run_t run, index_t valid, PARAMS) {
    if (TYPE(INPUT) == TYPE(OUTPUT) && RAGGED_COUNTER < 0) return run;
    run_t result = {{0, 0, 0, 0}};
    UNROLL for (int k = 0; k < LOAD_WIDTH; k++) {
        const uint bits = convert_bits(TYPE(INPUT), TYPE(OUTPUT), element_of(&run, SOURCE_BITS, k));
        put_element(&result, LOCAL_BITS, k, k < valid ? bits : 0);
    }
    return result;
}

INLINE void to_local(__local uint* tile, int at, run_t run, PARAMS) {
    const int bits = LOAD_WIDTH * LOCAL_BITS, byte = at * (LOCAL_BITS / 8);
    if (bits == 8) ((__local uchar*)tile)[byte] = run.words[0];
    else if (bits == 16) ((__local ushort*)tile)[(uint)byte / 2] = run.words[0];
    else UNROLL for (int w = 0; w < bits / 32; w++) tile[(uint)byte / 4 + w] = run.words[w];
}

INLINE run_t from_local(__local const uint* tile, int at, PARAMS) {
    run_t run = {{0, 0, 0, 0}};
    if (STORE_STEP == 1 && TARGET_BITS >= 8 && STORE_WIDTH * TARGET_BITS >= 32) {
        UNROLL for (int w = 0; w < STORE_WIDTH * TARGET_BITS / 32; w++) run.words[w] = tile[(uint)at / (32 / LOCAL_BITS) + w];
        return run;
    }
    UNROLL for (int k = 0; k < STORE_WIDTH; k++) {
        const int i = at + k * STORE_STEP;
        const uint bits = LOCAL_BITS == 8 ? ((__local const uchar*)tile)[i] : LOCAL_BITS == 16 ? ((__local const ushort*)tile)[i] : tile[i];
        put_element(&run, TARGET_BITS, k, bits);
    }
    return run;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void reorder_tiled(IN input, IN mean, OUT output, PARAMS) {
    __local uint tile[CAPACITY(LOCAL_WORDS, MAX_LOCAL_WORDS)];
    const place_t corner = tile_corner(params);
    const int item = get_local_id(0) % GROUP;
    const int loads = TILE_ELEMENTS / LOAD_WIDTH, stores = TILE_ELEMENTS / STORE_WIDTH;

    // Padding leaves the sectors at both ends of a row partly written, and memory is slow to complete them.
    // Reading them first has the cache do that. The value is of no use, but must arrive before the stores.
    __local volatile uchar arrived[GROUP];
    const int ends = HAS_GAPS && STORES(0) ? stores / STORES(1) * 2 : 0;
    uint touched = 0;
    UNROLL for (int round = 0; round * GROUP < ends; round++) {
        const int end = round * GROUP + item;
        place_t place = corner;
        place.source = corner.target;
        ADVANCE(place, STORES, end / 2 * STORES(1) + end % 2 * (STORES(1) - 1))
        if (end < ends && IS_WITHIN(place, WRITE_LIMIT)) touched |= *ADDRESS(output, TARGET_BITS, place.source);
    }

    UNROLL for (int first = 0; first * GROUP < loads; first += IN_FLIGHT) {
        // Start several reads before the first is needed.
        run_t runs[IN_FLIGHT];
        int places[IN_FLIGHT], valid[IN_FLIGHT];
        UNROLL for (int r = 0; r < IN_FLIGHT; r++) {
            if (!HAS_VECTOR(first + r, loads)) continue;
            place_t place = corner;
            place.target = 0;
            ADVANCE(place, LOADS, (first + r) * GROUP + item)
            const run_t nothing = {{0, 0, 0, 0}};
            runs[r] = nothing;
            if (IS_WITHIN(place, READ_LIMIT)) runs[r] = load_run(ADDRESS(input, SOURCE_BITS, place.source), LOAD_WIDTH * SOURCE_BITS);
            places[r] = place.target;
            valid[r] = RAGGED_COUNTER < 0 ? LOAD_WIDTH : min(READ_LIMIT(RAGGED_COUNTER) - place.counters[RAGGED_COUNTER & 3], (index_t)LOAD_WIDTH);
        }
        UNROLL for (int r = 0; r < IN_FLIGHT; r++)
            if (HAS_VECTOR(first + r, loads)) to_local(tile, places[r], converted(runs[r], valid[r], params), params);
    }
    if (HAS_GAPS) arrived[item] = touched;
    // The global fence puts the reads of the ends before the stores of other items.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    UNROLL for (int round = 0; round * GROUP < stores; round++) {
        if (!HAS_VECTOR(round, stores)) continue;
        place_t place = corner;
        place.source = corner.target;
        place.target = 0;
        ADVANCE(place, STORES, round * GROUP + item)
        if (IS_WITHIN(place, WRITE_LIMIT))
            store_run(ADDRESS(output, TARGET_BITS, place.source), STORE_WIDTH * TARGET_BITS, from_local(tile, place.target, params));
    }
}
