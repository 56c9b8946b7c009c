// LAYERS products of f16 or bf16 matrices, on tensor cores: output[m, n] = sum over k of left[m, k] * right[n, k].
// The file that includes this says where an op keeps them, with OPERANDS and the four functions declared below.
//
// `pack` first copies a matrix whose chunks are not aligned in its tensor. In `tensor_product` a group computes
// BM x BN outputs, and each warp WM x WN of them. Steps of BK terms pass through a ring of STAGES pairs of tiles.
// Each output is one chain of Hopper's steps, k ascending. With SPLITS > 1, each run of SPLIT_TERMS terms is a
// chain of its own, and `merge` adds their sums in order. Terms past the end are zeros, which change no sum.

#include "tensor_tiles.h"
#include "vectors.h"

// Where a factor lies: in its tensor, or in its packed copy if it has one. A margin's zero clears `exists`.
// NVIDIA's compiler would keep a struct of the two in memory, which halves the speed.
INLINE index_t factor_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS);
// Where the tensor has what its packed copy, of PACKED_LINES by PACKED_TERMS, has at this place.
INLINE index_t original_offset(int side, index_t layer, index_t line, index_t k, bool* exists, PARAMS);
INLINE index_t output_offset(index_t layer, index_t m, index_t n, PARAMS);
INLINE float finish_sum(float sum, __global const uchar* addend, index_t layer, index_t m, index_t n, PARAMS);

#define LINES(side) ((side) == LEFT ? ROWS : COLUMNS)
#define STAGE_CHUNKS (TILE_CHUNKS(LEFT) + TILE_CHUNKS(RIGHT))
#define WARP_M(item) (DIV((item) / 32, BN / WN) * WM)
#define WARP_N(item) (MOD((item) / 32, BN / WN) * WN)
#define SLAB_PITCH (WN + 8)
#define PARTIAL_PITCH ((COLUMNS + 7) / 8 * 8)

// What happens between two barriers. PoCL takes a minute to compile the kernel if these are inlined.
#if HAS_TENSOR_CORES
#define PHASE INLINE
#else
#define PHASE static __attribute__((noinline))
#endif

INLINE index_t packed_offset(int side, index_t layer, index_t line, index_t k, PARAMS) {
    return ((layer * CEIL_DIV(PACKED_TERMS(side), 8) + DIV(k, 8)) * PACKED_LINES(side) + line) * 8;
}

// One work-item per chunk of the matrix.
INLINE void pack(int side, __global const ushort* source, __global ushort* scratch, PARAMS) {
    const index_t per_line = CEIL_DIV(PACKED_TERMS(side), 8);
    if (get_global_id(0) >= (size_t)(LAYERS * per_line * PACKED_LINES(side))) return;
    const index_t i = get_global_id(0), line = MOD(i, PACKED_LINES(side)), row = DIV(i, PACKED_LINES(side));
    const index_t layer = LAYERS == 1 ? 0 : DIV(row, per_line), first = 8 * (row - layer * per_line);
    run_t chunk = {{0}};
    UNROLL for (int e = 0; e < 8; e++) {
        bool exists = PACKED_TERMS(side) % 8 == 0 || first + e < PACKED_TERMS(side);
        const index_t offset = original_offset(side, layer, line, first + e, &exists, params);
        if (exists) put_element(&chunk, 16, e, source[offset]);
    }
    store_run((__global uchar*)(scratch + PACKED_AT(side) + packed_offset(side, layer, line, first, params)), 128, chunk);
}

__kernel void pack_left(OPERANDS, OUT output, __global ushort* restrict scratch, PARAMS) {
    pack(LEFT, (__global const ushort*)left, scratch, params);
}

__kernel void pack_right(OPERANDS, OUT output, __global ushort* restrict scratch, PARAMS) {
    pack(RIGHT, (__global const ushort*)right, scratch, params);
}

INLINE void fetch_tile(int side, __local uint4* tile, __global const ushort* source, int item, index_t layer, index_t first_line, index_t first_term, bool is_wanted, PARAMS) {
    const int width = tile_width(side, params);
    UNROLL for (int i = 0; i < TILE_CHUNKS(side); i += GROUP) {
        if (TILE_CHUNKS(side) % GROUP && i + item >= TILE_CHUNKS(side)) continue;
        const int row = DIV(i, width) + DIV(item, width), column = MOD(i, width) + MOD(item, width);
        const index_t line = first_line + (MODE(side) == ALONG_TERMS ? row : MODE(side) == ALONG_LINES ? 8 * column : column);
        const index_t k = first_term + (MODE(side) == ALONG_TERMS ? 8 * column : MODE(side) == ALONG_LINES ? row : 8 * row);
        bool exists = is_wanted && (TERMS % BK == 0 || k < TERMS) && (LINES(side) % TILE_LINES(side) == 0 || line < LINES(side));
        const index_t offset = factor_offset(side, layer, line, k, &exists, params);
        start_copy(tile + chunk_place(side, row, column, params), source, offset, exists, READS_AGAIN);
    }
}

// Finishes OUTPUT_RUN outputs that lie side by side, down a column if OUTPUT_DOWN and else along a row.
INLINE void store_outputs(__global uchar* output, __global const uchar* addend, const float* sums, index_t layer, index_t m, index_t n, PARAMS) {
    run_t run = {{0}};
    UNROLL for (int e = 0; e < OUTPUT_RUN; e++) {
        const float value = finish_sum(sums[e], addend, layer, m + (OUTPUT_DOWN ? e : 0), n + (OUTPUT_DOWN ? 0 : e), params);
        put_element(&run, 16, e, float_to_short(TYPE(OUTPUT), value));
    }
    store_run(ADDRESS(output, 16, output_offset(layer, m, n, params)), 16 * OUTPUT_RUN, run);
}

// At the end the ring becomes a slab of 16 rows of sums for each warp, so that a lane can take a whole run.
PHASE void store_slab(__global uchar* output, __global const uchar* addend, __local const float* slab, int lane, index_t layer, index_t first_m, index_t first_n, PARAMS) {
    const int length = OUTPUT_DOWN ? 16 : WN;
    UNROLL for (int done = 0; done < 16 * WN; done += 32 * OUTPUT_RUN) {
        const int i = done + lane * OUTPUT_RUN, row = OUTPUT_DOWN ? MOD(i, length) : DIV(i, length), column = OUTPUT_DOWN ? DIV(i, length) : MOD(i, length);
        if ((ROWS % BM && first_m + row >= ROWS) || (COLUMNS % BN && first_n + column >= COLUMNS)) continue;
        float sums[8];
        __local const float* first = slab + row * SLAB_PITCH + column;
        if (!OUTPUT_DOWN && OUTPUT_RUN >= 4) {
            UNROLL for (int e = 0; e < OUTPUT_RUN; e += 4) {
                const float4 four = *(__local const float4*)(first + e);
                sums[e] = four.x, sums[e + 1] = four.y, sums[e + 2] = four.z, sums[e + 3] = four.w;
            }
        } else UNROLL for (int e = 0; e < OUTPUT_RUN; e++) sums[e] = first[OUTPUT_DOWN ? e * SLAB_PITCH : e];
        store_outputs(output, addend, sums, layer, first_m + row, first_n + column, params);
    }
}

INLINE index_t partial_offset(index_t split, index_t layer, index_t m, index_t n, PARAMS) {
    return ((split * LAYERS + layer) * ROWS + m) * PARTIAL_PITCH + n;
}

// Hands a lane's sums for 16 rows to the warp's slab, or to `merge`.
PHASE void hand_over(const block_t* sums, __local float* slab, __global float* partial, int lane, index_t split, index_t layer, index_t first_m, index_t first_n, PARAMS) {
    UNROLL for (int j = 0; j < WN / 8; j++) UNROLL for (int h = 0; h < 2; h++) {
        const int row = lane / 4 + 8 * h, column = 8 * j + lane % 4 * 2;
        const float4 four = sums[j / 2].halves[j % 2];
        const float2 pair = h ? four.hi : four.lo;
        if (SPLITS == 1) *(__local float2*)(slab + row * SLAB_PITCH + column) = pair;
        else if (first_m + row < ROWS && first_n + column < PARTIAL_PITCH)
            *(__global float2*)(partial + partial_offset(split, layer, first_m + row, first_n + column, params)) = pair;
    }
}

PHASE void clear_sums(block_t* sums, PARAMS) {
    UNROLL for (int i = 0; i < WM / 16 * (WN / 16); i++) sums[i].halves[0] = sums[i].halves[1] = 0;
}

// A set of fragments is those of a warp's rows, and then those of its columns, for 16 terms.
PHASE void load_set(fragment_t* set, __local const uint4* stage, int item, int k, PARAMS) {
    const int lane = item % 32, first_m = WARP_M(item), first_n = WARP_N(item);
    UNROLL for (int i = 0; i < WM / 16; i++) load_fragment(set + i, LEFT, stage, lane, first_m + 16 * i, k, params);
    UNROLL for (int j = 0; j < WN / 16; j++)
        load_fragment(set + WM / 16 + j, RIGHT, stage + TILE_CHUNKS(LEFT), lane, first_n + 16 * j, k, params);
}

PHASE void multiply_set(block_t* sums, const fragment_t* set, PARAMS) {
    UNROLL for (int i = 0; i < WM / 16; i++) UNROLL for (int j = 0; j < WN / 16; j++)
        multiply(sums + i * (WN / 16) + j, set + i, set + WM / 16 + j, TYPE(OUTPUT) == TYPE_BF16);
}

// One set is loaded while the other is multiplied. The stage's first comes in `even`, and its last leaves in `odd`.
PHASE void multiply_stage(block_t* sums, fragment_t* even, fragment_t* odd, __local const uint4* stage, int item, PARAMS) {
    UNROLL for (int part = 1; part < BK / 16; part++) {
        load_set(part % 2 ? odd : even, stage, item, 16 * part, params);
        multiply_set(sums, part % 2 ? even : odd, params);
    }
}

// Starts to fetch `count` steps, from `step` on, into neighbouring stages.
PHASE void fetch_steps(__local uint4* stage, int count, __global const ushort* left, __global const ushort* right, int item,
                       index_t layer, index_t first_m, index_t first_n, index_t step, index_t end_step, PARAMS) {
    UNROLL for (int i = 0; i < count; i++, step++, stage += STAGE_CHUNKS) {
        fetch_tile(LEFT, stage, left, item, layer, first_m, step * BK, step < end_step, params);
        fetch_tile(RIGHT, stage + TILE_CHUNKS(LEFT), right, item, layer, first_n, step * BK, step < end_step, params);
        END_COPIES();
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void tensor_product(OPERANDS, OUT output, __global ushort* restrict scratch, PARAMS) {
    __local uint4 ring[CAPACITY(LOCAL_CHUNKS, MAX_LOCAL_CHUNKS)] __attribute__((aligned(128)));
    const int item = get_local_id(0) % GROUP;
    const index_t row_tiles = CEIL_DIV(ROWS, BM), column_tiles = CEIL_DIV(COLUMNS, BN);
    const index_t tile = get_group_id(0), sheet = DIV(tile, row_tiles * column_tiles);
    const index_t first_m = MOD(tile, row_tiles) * BM, first_n = MOD(DIV(tile, row_tiles), column_tiles) * BN;
    const index_t split = MOD(sheet, SPLITS), layer = LAYERS == 1 ? 0 : DIV(sheet, SPLITS);
    index_t step = split * (SPLIT_TERMS / BK);
    const index_t end_step = min(step + SPLIT_TERMS / BK, CEIL_DIV(TERMS, BK));
    __global const ushort* lefts = MODE(LEFT) == PACKED ? scratch + PACKED_AT(LEFT) : (__global const ushort*)left;
    __global const ushort* rights = MODE(RIGHT) == PACKED ? scratch + PACKED_AT(RIGHT) : (__global const ushort*)right;

    block_t sums[CAPACITY(WM / 16 * (WN / 16), 16)];
    fragment_t even[CAPACITY(WM / 16 + WN / 16, 8)], odd[CAPACITY(WM / 16 + WN / 16, 8)];
    clear_sums(sums, params);
    fetch_steps(ring, STAGES, lefts, rights, item, layer, first_m, first_n, step, end_step, params);
    AWAIT_COPIES(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    int stage = 0;
    load_set(even, ring, item, 0, params);
    _Pragma("nounroll") do {
        multiply_stage(sums, even, odd, ring + stage, item, params);
        // Past this barrier the next stage has arrived, and nobody reads this one any more.
        AWAIT_COPIES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        const int spent = stage;
        stage = stage == (STAGES - 1) * STAGE_CHUNKS ? 0 : stage + STAGE_CHUNKS;
        load_set(even, ring + stage, item, 0, params);
        fetch_steps(ring + spent, 1, lefts, rights, item, layer, first_m, first_n, step + STAGES, end_step, params);
        multiply_set(sums, odd, params);
    } while (++step < end_step);
    AWAIT_COPIES(0);

    __local float* slab = (__local float*)ring + item / 32 * 16 * SLAB_PITCH;
    int i = 0;
    UNROLL do {
        const index_t m = first_m + WARP_M(item) + 16 * i, n = first_n + WARP_N(item);
        barrier(CLK_LOCAL_MEM_FENCE);
        hand_over(sums + i * (WN / 16), slab, (__global float*)scratch, item % 32, split, layer, m, n, params);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (SPLITS == 1) store_slab(output, addend, slab, item % 32, layer, m, n, params);
    } while (++i < WM / 16);
}

// One work-item per run of outputs, which here lies along a row.
__kernel void merge(OPERANDS, OUT output, __global const float* restrict partial, PARAMS) {
    if (get_global_id(0) >= (size_t)DIV(COUNT(OUTPUT), OUTPUT_RUN)) return;
    const index_t i = get_global_id(0), per_row = DIV(COLUMNS, OUTPUT_RUN), row = DIV(i, per_row);
    const index_t layer = LAYERS == 1 ? 0 : DIV(row, ROWS), m = row - layer * ROWS, n = MOD(i, per_row) * OUTPUT_RUN;
    float sums[8];
    UNROLL for (int split = 0; split < SPLITS; split++) {
        __global const float* first = partial + partial_offset(split, layer, m, n, params);
        float parts[8];
        if (OUTPUT_RUN >= 4) {
            UNROLL for (int e = 0; e < OUTPUT_RUN; e += 4) {
                const float4 four = *(__global const float4*)(first + e);
                parts[e] = four.x, parts[e + 1] = four.y, parts[e + 2] = four.z, parts[e + 3] = four.w;
            }
        } else UNROLL for (int e = 0; e < OUTPUT_RUN; e++) parts[e] = first[e];
        UNROLL for (int e = 0; e < OUTPUT_RUN; e++) sums[e] = split ? sums[e] + parts[e] : parts[e];
    }
    store_outputs(output, addend, sums, layer, m, n, params);
}
