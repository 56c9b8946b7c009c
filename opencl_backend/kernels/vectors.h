// Runs of up to 128 bits that move as one aligned access, and the elements (32 bits at most) packed in them.

#include "clref.h"

typedef struct { uint words[4]; } run_t;

INLINE run_t load_run(__global const uchar* at, int bits) {
    uint4 v = 0;
    if (bits == 128) v = *(__global const uint4*)at;
    else if (bits == 64) v.xy = *(__global const uint2*)at;
    else v.x = bits == 32 ? *(__global const uint*)at : bits == 16 ? *(__global const ushort*)at : *at;
    const run_t run = {{v.x, v.y, v.z, v.w}};
    return run;
}

INLINE void store_run(__global uchar* at, int bits, run_t run) {
    if (bits == 128) *(__global uint4*)at = (uint4)(run.words[0], run.words[1], run.words[2], run.words[3]);
    else if (bits == 64) *(__global uint2*)at = (uint2)(run.words[0], run.words[1]);
    else if (bits == 32) *(__global uint*)at = run.words[0];
    else if (bits == 16) *(__global ushort*)at = run.words[0];
    else *at = run.words[0];
}

INLINE uint element_of(const run_t* run, int bits, int index) {
    return run->words[index * bits / 32] >> (index * bits % 32) & (0xFFFFFFFFu >> (32 - bits));
}

// The element's place must still be zero.
INLINE void put_element(run_t* run, int bits, int index, uint value) {
    run->words[index * bits / 32] |= value << (index * bits % 32);
}

// The address of an element; for packed bits, the offset must be a multiple of 8.
#define ADDRESS(buffer, bits, offset) ((buffer) + ((bits) == 1 ? (size_t)(offset) / 8 : (size_t)(offset) * ((bits) / 8)))

// Stores the elements whose bit is set in `is_data`: as one vector if that is all `width` of them.
INLINE void store_data(__global uchar* buffer, int bits, index_t offset, run_t run, int width, uint is_data) {
    if (is_data == (1u << width) - 1) store_run(ADDRESS(buffer, bits, offset), width * bits, run);
    else UNROLL for (int k = 0; k < width; k++) {
        const run_t single = {{element_of(&run, bits, k), 0, 0, 0}};
        if (is_data >> k & 1) store_run(ADDRESS(buffer, bits, offset + k), bits, single);
    }
}
