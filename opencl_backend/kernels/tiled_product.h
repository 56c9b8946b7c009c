// LAYERS products of matrices that are never built: output[m, n] = sum over k of weights[k, m] * input[k, n].
// The file that includes this says where an op keeps them, with OPERANDS and the four functions declared below.
//
// A group computes BM x BN outputs, and each work-item TM x TN of them. Steps of BK terms pass through local
// memory while the next step is fetched. Each output is one f32 fma chain, k ascending. With SPLITS > 1, each
// run of SPLIT_TERMS terms is a chain of its own, and `merge` adds their sums in order.

#include "real_fours.h"

#define GROUP 128
#define TY (GROUP / TX)
#define BM (TM * TY)
#define BN (TN * TX)
#define RUN (TN < 4 ? TN : 4)
#define X_PITCH (BN + 4)
#define W_LOADS ((BK * BM / 4 + GROUP - 1) / GROUP)
#define X_LOADS ((BK * BN + GROUP - 1) / GROUP)
#define IS_IN_TILE(i, count) ((count) % GROUP == 0 || (i) * GROUP + item < (count))
// With a power of two, this form lets the compiler see what is the same for all of an item's loads.
#define QUOTIENT(i, n) (GROUP % (n) == 0 ? (i) * (GROUP / (n)) + DIV(item, n) : (n) % GROUP == 0 ? (i) * GROUP / (n) : DIV((i) * GROUP + item, n))
#define REMAINDER(i, n) (GROUP % (n) == 0 ? MOD(item, n) : (n) % GROUP == 0 ? (i) * GROUP % (n) + item : MOD((i) * GROUP + item, n))
// Neighbouring items fetch along whichever of k and n is contiguous in the input.
#define X_ROW(i) (ALONG_TERMS ? REMAINDER(i, BK) : QUOTIENT(i, BN))
#define X_COLUMN(i) (ALONG_TERMS ? QUOTIENT(i, BK) : REMAINDER(i, BN))

// Four rows from m on. Terms past the end are -0 * +0, which leaves every sum as it is, even -0.
INLINE float4 fetch_weights(__global const uchar* weights, index_t k, index_t m, index_t group, PARAMS);
INLINE float fetch_input(__global const uchar* input, index_t step, int row, index_t n, index_t group, PARAMS);
INLINE index_t output_offset(index_t group, index_t m, index_t n, PARAMS);
INLINE float finish_sum(float sum, __global const uchar* bias, index_t group, index_t m, index_t n, PARAMS);

// An item's columns are TX apart, so that stores coalesce, but side by side in local memory.
INLINE int local_column(int column, PARAMS) {
    const int j = DIV(column, TX);
    return DIV(j, RUN) * TX * RUN + MOD(column, TX) * RUN + MOD(j, RUN);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void tiled_product(OPERANDS, OUT output, __global float* restrict partial, PARAMS) {
    __local float4 w_tile[CAPACITY(BK * BM / 4, MAX_W_FLOATS / 4)];
    __local float4 x_vectors[CAPACITY((BK * X_PITCH + 3) / 4, MAX_X_FLOATS / 4)];
    __local float* x_tile = (__local float*)x_vectors;
    const int item = get_local_id(0) % GROUP, tx = MOD(item, TX), ty = DIV(item, TX);
    const index_t row_tiles = CEIL_DIV(ROWS, BM), column_tiles = CEIL_DIV(COLUMNS, BN);
    const index_t tile = get_group_id(0), layer = DIV(tile, row_tiles * column_tiles);
    const index_t first_m = MOD(tile, row_tiles) * BM, first_n = MOD(DIV(tile, row_tiles), column_tiles) * BN;
    const index_t split = MOD(layer, SPLITS), group = LAYERS == 1 ? 0 : DIV(layer, SPLITS);
    const index_t first_step = split * (SPLIT_TERMS / BK);
    const index_t end_step = min(first_step + SPLIT_TERMS / BK, CEIL_DIV(TERMS, BK));

    float4 sums[CAPACITY(TM / 4 * TN, MAX_SUMS / 4)], w_next[CAPACITY(W_LOADS, MAX_W_FLOATS / 4 / GROUP)];
    float x_next[CAPACITY(X_LOADS, MAX_X_FLOATS / GROUP)];
    UNROLL for (int i = 0; i < TM / 4 * TN; i++) sums[i] = 0;
#define FETCH(step)                                                                                          \
    {                                                                                                        \
        UNROLL for (int i = 0; i < W_LOADS; i++)                                                             \
            if (IS_IN_TILE(i, BK * BM / 4))                                                                  \
                w_next[i] = fetch_weights(weights, (step) * BK + QUOTIENT(i, BM / 4), first_m + 4 * REMAINDER(i, BM / 4), group, params); \
        UNROLL for (int i = 0; i < X_LOADS; i++)                                                             \
            if (IS_IN_TILE(i, BK * BN))                                                                      \
                x_next[i] = fetch_input(input, step, X_ROW(i), first_n + X_COLUMN(i), group, params);        \
    }
    FETCH(first_step)
    _Pragma("nounroll") for (index_t step = first_step; step < end_step; step++) {
        UNROLL for (int i = 0; i < W_LOADS; i++)
            if (IS_IN_TILE(i, BK * BM / 4)) w_tile[i * GROUP + item] = w_next[i];
        UNROLL for (int i = 0; i < X_LOADS; i++)
            if (IS_IN_TILE(i, BK * BN)) x_tile[X_ROW(i) * X_PITCH + local_column(X_COLUMN(i), params)] = x_next[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (step + 1 < end_step) FETCH(step + 1)
        UNROLL for (int k = 0; k < BK; k++) {
            float x[8];
            UNROLL for (int j = 0; j < TN; j += RUN) {
                const int at = k * X_PITCH + j * TX + tx * RUN;
                if (RUN == 4) {
                    const float4 four = x_vectors[DIV(at, 4)];
                    x[j] = four.x, x[j + 1] = four.y, x[j + 2] = four.z, x[j + 3] = four.w;
                } else UNROLL for (int r = 0; r < RUN; r++) x[j + r] = x_tile[at + r];
            }
            UNROLL for (int i = 0; i < TM / 4; i++) {
                const float4 w = w_tile[k * (BM / 4) + i * TY + ty];
                UNROLL for (int j = 0; j < TN; j++) sums[i * TN + j] = fma(w, (float4)x[j], sums[i * TN + j]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLL for (int i = 0; i < TM / 4; i++) UNROLL for (int j = 0; j < TN; j++) {
        const index_t m = first_m + (i * TY + ty) * 4, n = first_n + j * TX + tx;
        if ((ROWS % BM && m >= ROWS) || (COLUMNS % BN && n >= COLUMNS)) continue;
        const float4 vector = sums[i * TN + j];
        float four[4] = {vector.x, vector.y, vector.z, vector.w};
        UNROLL for (int e = 0; e < 4; e++) {
            if (ROWS % 4 && m + e >= ROWS) continue;
            if (SPLITS > 1) partial[split * COUNT(OUTPUT) + (group * ROWS + m + e) * COLUMNS + n] = four[e];
            else four[e] = finish_sum(four[e], bias, group, m + e, n, params);
            if (SPLITS == 1 && !STORES_FOUR) STORE_REAL(OUTPUT, output, output_offset(group, m + e, n, params), four[e]);
        }
        if (SPLITS == 1 && STORES_FOUR) store_real4(output, TYPE(OUTPUT), DIV(output_offset(group, m, n, params), 4), four);
    }
}

// One work-item per output.
__kernel void merge(OPERANDS, OUT output, __global const float* restrict partial, PARAMS) {
    if (get_global_id(0) >= (size_t)COUNT(OUTPUT)) return;
    const index_t i = get_global_id(0), row = DIV(i, COLUMNS), group = LAYERS == 1 ? 0 : DIV(row, ROWS);
    const index_t m = row - group * ROWS, n = MOD(i, COLUMNS);
    float sum = partial[i];
    UNROLL for (int split = 1; split < SPLITS; split++) sum += partial[split * COUNT(OUTPUT) + i];
    STORE_REAL(OUTPUT, output, output_offset(group, m, n, params), finish_sum(sum, bias, group, m, n, params));
}
