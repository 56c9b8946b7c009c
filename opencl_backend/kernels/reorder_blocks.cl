// reorder within one type of up to 32 bits, for CPUs and layouts whose blocks nest. No mean.
//
// A work-item moves one tile, which fits the cache, in blocks of up to 8 x 8. ALONG is the step that is
// innermost in the source. A whole block is transposed in registers; one at an edge moves by elements, and
// its spare lanes get zero.

#include "digit_walk.h"

#define BITS size_in_bits(TYPE(INPUT))

// PoCL calls vload8 and vstore8 as functions, but inlines an access through an unaligned vector type.
#define MOVE_BLOCK(T)                                                                                 \
    typedef T##8 __attribute__((aligned(1))) loose_##T;                                               \
    INLINE void move_##T(__global const T* source, __global T* target, PARAMS) {                      \
        T##8 rows[8], mixed[8];                                                                       \
        _Pragma("unroll") for (int j = 0; j < 8; j++)                                                 \
            rows[j] = *(__global const loose_##T*)(source + j * ACROSS(1));                           \
        if (ALONG(2) != 1) {                                                                          \
            /* Three perfect shuffles transpose eight rows. */                                        \
            _Pragma("unroll") for (int pass = 0; pass < 3; pass++) {                                  \
                _Pragma("unroll") for (int j = 0; j < 4; j++) {                                       \
                    mixed[2 * j] = ((T##8)(rows[j].lo, rows[j + 4].lo)).s04152637;                    \
                    mixed[2 * j + 1] = ((T##8)(rows[j].hi, rows[j + 4].hi)).s04152637;                \
                }                                                                                     \
                _Pragma("unroll") for (int j = 0; j < 8; j++) rows[j] = mixed[j];                     \
            }                                                                                         \
        }                                                                                             \
        _Pragma("unroll") for (int j = 0; j < 8; j++)                                                 \
            *(__global loose_##T*)(target + j * (ALONG(2) == 1 ? ACROSS(2) : ALONG(2))) = rows[j];    \
    }

MOVE_BLOCK(uchar)
MOVE_BLOCK(ushort)
MOVE_BLOCK(uint)

INLINE place_t within_block(place_t place, int i, int j, PARAMS) {
    place.source += i * ALONG(1) + j * ACROSS(1);
    place.target += i * ALONG(2) + j * ACROSS(2);
    UNROLL for (int n = 0; n < COUNTERS; n++) place.counters[n] += i * ALONG(3 + n) + j * ACROSS(3 + n);
    return place;
}

__kernel void reorder_blocks(IN input, IN mean, OUT output, PARAMS) {
    const place_t corner = tile_corner(params);
    const bool has_vectors = ALONG(0) == 8 && ACROSS(0) == 8 && ALONG(1) == 1 && (ALONG(2) == 1 || ACROSS(2) == 1);
    // PoCL 7.1 unrolls this loop by two for some shapes, and then misses its end. A volatile counter prevents that.
    for (volatile int next = 0; next < BLOCK_COUNT; next++) {
        const int block = next;
        place_t first = corner;
        ADVANCE(first, BLOCKS, block)
        if (!IS_WITHIN(first, WRITE_LIMIT)) continue;
        const place_t last = within_block(first, 7, 7, params);
        if (has_vectors && IS_WITHIN(last, READ_LIMIT)) {
            if (BITS == 8) move_uchar(input + first.source, output + first.target, params);
            else if (BITS == 16) move_ushort((__global const ushort*)input + first.source, (__global ushort*)output + first.target, params);
            else move_uint((__global const uint*)input + first.source, (__global uint*)output + first.target, params);
            continue;
        }
        for (int i = 0; i < ALONG(0); i++)
            for (int j = 0; j < ACROSS(0); j++) {
                const place_t place = within_block(first, i, j, params);
                if (!IS_WITHIN(place, WRITE_LIMIT)) continue;
                const ulong bits = IS_WITHIN(place, READ_LIMIT) ? LOAD_BITS(INPUT, input, place.source) : 0;
                STORE_BITS(INPUT, output, place.target, bits);
            }
    }
}
