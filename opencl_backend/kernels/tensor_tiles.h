// The way of 16-bit factors to the tensor cores: chunks of eight go to tiles in local memory, and from there
// fragments of 16 lines by 16 terms go to a warp's registers. A line is a row of the left matrix, or a column
// of the right one. Without HAS_TENSOR_CORES, plain OpenCL C does the same at the same addresses.

#include "clref.h"
#include "tensor_cores.h"

enum { LEFT, RIGHT };
// A chunk is eight terms of a line, or one term of eight lines. PACKED chunks are of the first kind, and lie
// in the scratch buffer with those of neighbouring lines side by side.
enum { ALONG_TERMS, ALONG_LINES, PACKED };

#define TILE_LINES(side) ((side) == LEFT ? BM : BN)
#define TILE_CHUNKS(side) (TILE_LINES(side) * BK / 8)

// A tile is rows of this many chunks.
INLINE int tile_width(int side, PARAMS) {
    return MODE(side) == ALONG_TERMS ? BK / 8 : MODE(side) == ALONG_LINES ? TILE_LINES(side) / 8 : TILE_LINES(side);
}

// The chunks of a row are shuffled so that eight rows of one column lie in different banks.
INLINE int chunk_place(int side, int row, int column, PARAMS) {
    const int width = tile_width(side, params);
    const int shuffle = MODE(side) == PACKED ? 0 : width < 8 ? MOD(row, 8) * width >> 3 : MOD(row, 8);
    return row * width + (column ^ shuffle);
}

// A fragment is four matrices of 8 x 8, and each lane names one chunk of them.
INLINE int chunk_of_lane(int side, int lane, int first_line, int first_term, PARAMS) {
    const int own = lane & 7, low = lane >> 3 & 1, high = lane >> 4, width = tile_width(side, params);
    const int line_half = side == LEFT ? low : high, term_half = side == LEFT ? high : low;
    if (MODE(side) == ALONG_LINES)
        return first_term * width + chunk_place(side, 8 * term_half + own, DIV(first_line, 8) + line_half, params);
    if (MODE(side) == PACKED) return (DIV(first_term, 8) + term_half) * width + first_line + 8 * line_half + own;
    return first_line * width + chunk_place(side, 8 * line_half + own, DIV(first_term, 8) + term_half, params);
}

// A lane's sums in a block of 16 x 16: as `warp_step` has them, for the first eight columns and the last.
typedef struct { float4 halves[2]; } block_t;

#if HAS_TENSOR_CORES
typedef uint4 fragment_t;

#define COPY(cache)                                                                         \
    __asm__ volatile("{ .reg .pred absent; setp.eq.u32 absent, %2, 0;"                      \
                     " cp.async." cache ".shared.global.L2::128B [%0], [%1], 16, absent; }" \
                     :: "r"((uint)target), "l"(source + offset), "r"((uint)exists) : "memory")

// Starts to copy a chunk, or to store zeros if it does not exist. The first cache keeps what is read again.
INLINE void start_copy(__local uint4* target, __global const ushort* source, index_t offset, bool exists, bool is_read_again) {
    if (is_read_again) COPY("ca");
    else COPY("cg");
}

#define END_COPIES() __asm__ volatile("cp.async.commit_group;" ::: "memory")
// Waits for all but the last `pending` groups of copies. The number must be a constant.
#define AWAIT_COPIES(pending) __asm__ volatile("cp.async.wait_group %0;" :: "n"(CAPACITY(pending, 0)) : "memory")
#define LOAD_MATRICES(kind)                                                                     \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(address) : "memory")

INLINE void load_fragment(fragment_t* fragment, int side, __local const uint4* tile, int lane, int first_line, int first_term, PARAMS) {
    const uint address = (uint)tile + 16 * chunk_of_lane(side, lane, first_line, first_term, params);
    uint x, y, z, w;
    if (MODE(side) == ALONG_LINES) LOAD_MATRICES(".trans");
    else LOAD_MATRICES("");
    *fragment = (uint4)(x, y, z, w);
}

INLINE void multiply(block_t* sums, const fragment_t* left, const fragment_t* right, bool is_bfloat) {
    sums->halves[0] = warp_step(is_bfloat, *left, (*right).lo, sums->halves[0]);
    sums->halves[1] = warp_step(is_bfloat, *left, (*right).hi, sums->halves[1]);
}
#else
// Lanes cannot share registers here, so each holds all the terms of its two rows or its four columns.
typedef struct { ushort lines[4][16]; } fragment_t;

INLINE void start_copy(__local uint4* target, __global const ushort* source, index_t offset, bool exists, bool is_read_again) {
    *target = exists ? *(__global const uint4*)(source + offset) : 0;
}

#define END_COPIES()
#define AWAIT_COPIES(pending)

static __attribute__((noinline)) void load_fragment(fragment_t* fragment, int side, __local const uint4* tile, int lane, int first_line, int first_term, PARAMS) {
    const bool is_transposed = MODE(side) == ALONG_LINES;
    for (int i = 0; i < (side == LEFT ? 2 : 4); i++) {
        const int line_half = side == LEFT ? i : i / 2, line = side == LEFT ? lane / 4 : lane % 4 * 2 + i % 2;
        for (int k = 0; k < 16; k += is_transposed ? 1 : 8) {
            const int matrix = side == LEFT ? line_half + k / 8 * 2 : line_half * 2 + k / 8;
            const int naming_lane = 8 * matrix + (is_transposed ? k % 8 : line);
            __local const ushort* chunk = (__local const ushort*)(tile + chunk_of_lane(side, naming_lane, first_line, first_term, params));
            if (is_transposed) fragment->lines[i][k] = chunk[line];
            else vstore8(vload8(0, chunk), 0, fragment->lines[i] + k);
        }
    }
}

static __attribute__((noinline)) void multiply(block_t* sums, const fragment_t* left, const fragment_t* right, bool is_bfloat) {
    for (int h = 0; h < 2; h++) {
        float four[4];
        vstore4(sums->halves[h], 0, four);
        for (int i = 0; i < 4; i++) four[i] = portable_step(is_bfloat, left->lines[i / 2], right->lines[2 * h + i % 2], four[i]);
        sums->halves[h] = vload4(0, four);
    }
}
#endif
