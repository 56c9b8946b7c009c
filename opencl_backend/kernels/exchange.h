// Lets the work-groups that share a long row hand each other their parts of a fold within one launch. The row then
// stays in their registers, and is read once. ops/exchange.py plans the launches.
//
// OpenCL does not promise that two groups run at the same time, so no group relies on it. A group looks for a part
// PATIENCE times, and then gives up. The launch is repeated once for each fold. Each repeat finds at least one more
// fold complete, and skips the groups that have finished.
//
// The scratch buffer has POSTS words for the parts, and then one for each group. Parts move only by atomics, and
// each word shows by itself whether it has come, so nothing depends on the order in which writes are seen.

#include "clref.h"

#if EXCHANGES
#define MISSING 0xFFFFFFFFu
#define FINISHED(posts) ((__global uint*)posts)[POSTS + get_group_id(0)]

__kernel void clear_posts(IN input, OUT output, __global uint* posts, PARAMS) {
    if (get_global_id(0) < (size_t)SCRATCH_WORDS) posts[get_global_id(0)] = MISSING;
}

// A float with the bits of MISSING is a NaN, and so is the one that stands for it.
INLINE void post(__global void* posts, index_t place, uint word) {
    atomic_xchg((volatile __global uint*)posts + place, word == MISSING ? MISSING >> 1 : word);
}

INLINE uint await_post(__global void* posts, index_t place, __local int* gives_up, PARAMS) {
    uint word = MISSING;
    _Pragma("nounroll") for (int look = 0; look < PATIENCE && word == MISSING; look++)
        word = atomic_or((volatile __global uint*)posts + place, 0);
    if (word == MISSING) atomic_or(gives_up, 1);
    return word;
}

// Declares `gives_up`, and ends or idles a group that has finished. A barrier must come before the first `await_post`.
#define BEGIN_EXCHANGE(posts, has_row)             \
    __local int gives_up;                          \
    if (IS_REPEAT && FINISHED(posts) != MISSING) { \
        if (RETURNS_EARLY) return;                 \
        has_row = false;                           \
    }                                              \
    if (get_local_id(0) == 0) gives_up = 0;

// The barrier puts the mark after every item's look at it.
#define END_EXCHANGE(posts)        \
    barrier(CLK_GLOBAL_MEM_FENCE); \
    if (get_local_id(0) == 0 && !gives_up) FINISHED(posts) = 0;
#else
#define BEGIN_EXCHANGE(posts, has_row)
#define END_EXCHANGE(posts)
#endif
