// convolution and fully_connected in f32 or f16, as a product of matrices that are never built:
// output[m, n] = sum over k of weights[k, m] * input[k, n]. m is an output feature, n a position (b, y, x)
// and k a term (c, y, x). fully_connected is the case where the window is the whole input.
// The weights are dense with m innermost; the input and the output may have any layout.
//
// A group computes BM x BN outputs, and each work-item TM x TN of them. Steps of BK terms pass through local
// memory while the next step is fetched. Each output is one f32 fma chain, k ascending. With SPLITS > 1, each
// run of SPLIT_TERMS terms is a chain of its own, and `merge` adds their sums in order.

#include "weighted.h"

#define GROUP 128
#define TY (GROUP / TX)
#define BM (TM * TY)
#define BN (TN * TX)
#define TAPS (WINDOW(0) * WINDOW(1))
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

// Terms past the end are -0 * +0, which leaves every sum as it is, even -0.
INLINE float4 fetch_weights(__global const uchar* weights, index_t k, index_t m, index_t group, PARAMS) {
    const index_t at = k * EXTENT(OUTPUT, 1) + group * ROWS + m;
    float4 result = -0.0f;
    if (TERMS % BK && k >= TERMS) return result;
    if (ROWS % 4 == 0) {
        if (ROWS % BM && m >= ROWS) return result;
        return load_real4(weights, TYPE(WEIGHTS), DIV(at, 4));
    }
    if (m < ROWS) result.x = LOAD_REAL(WEIGHTS, weights, at);
    if (m + 1 < ROWS) result.y = LOAD_REAL(WEIGHTS, weights, at + 1);
    if (m + 2 < ROWS) result.z = LOAD_REAL(WEIGHTS, weights, at + 2);
    if (m + 3 < ROWS) result.w = LOAD_REAL(WEIGHTS, weights, at + 3);
    return result;
}

INLINE float fetch_input(__global const uchar* input, index_t step, int row, index_t n, index_t group, PARAMS) {
    // When a step is whole windows, the tap of a row is a constant.
    const index_t k = step * BK + row;
    const index_t channel = BK % TAPS ? DIV(k, TAPS) : step * (BK / TAPS) + DIV(row, TAPS);
    const index_t tap = MOD(BK % TAPS ? k : row, TAPS), line = DIV(n, EXTENT(OUTPUT, 3));
    const index_t y = ORIGIN(0) + MOD(line, EXTENT(OUTPUT, 2)) * STRIDE(0) + DIV(tap, WINDOW(1)) * DILATION(0);
    const index_t x = ORIGIN(1) + MOD(n, EXTENT(OUTPUT, 3)) * STRIDE(1) + MOD(tap, WINDOW(1)) * DILATION(1);
    const bool on_input = !HAS_MARGIN || ((uindex_t)y < (uindex_t)EXTENT(INPUT, 2) && (uindex_t)x < (uindex_t)EXTENT(INPUT, 3));
    const bool exists = on_input && (TERMS % BK == 0 || k < TERMS) && (COLUMNS % BN == 0 || n < COLUMNS);
    const index_t at = AT4(INPUT, DIV(line, EXTENT(OUTPUT, 2)), group * (TERMS / TAPS) + channel, y, x);
    return exists ? LOAD_REAL(INPUT, input, at) : 0;
}

INLINE void store_output(__global uchar* output, index_t feature, index_t n, float value, PARAMS) {
    const index_t line = DIV(n, EXTENT(OUTPUT, 3));
    const index_t at = AT4(OUTPUT, DIV(line, EXTENT(OUTPUT, 2)), feature, MOD(line, EXTENT(OUTPUT, 2)), MOD(n, EXTENT(OUTPUT, 3)));
    STORE_REAL(OUTPUT, output, at, value);
}

// An item's columns are TX apart, so that stores coalesce, but side by side in local memory.
INLINE int local_column(int column, PARAMS) {
    const int j = DIV(column, TX);
    return DIV(j, RUN) * TX * RUN + MOD(column, TX) * RUN + MOD(j, RUN);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
__kernel void tiled_product(IN input, IN weights, IN bias, IN weights_qf, OUT output, __global float* restrict partial, PARAMS) {
    __local float4 w_tile[CAPACITY(BK * BM / 4, MAX_W_FLOATS / 4)];
    __local float4 x_vectors[CAPACITY((BK * X_PITCH + 3) / 4, MAX_X_FLOATS / 4)];
    __local float* x_tile = (__local float*)x_vectors;
    const int item = get_local_id(0) % GROUP, tx = MOD(item, TX), ty = DIV(item, TX);
    const index_t row_tiles = CEIL_DIV(ROWS, BM), column_tiles = CEIL_DIV(COLUMNS, BN);
    const index_t tile = get_group_id(0), layer = DIV(tile, row_tiles * column_tiles);
    const index_t first_m = MOD(tile, row_tiles) * BM, first_n = MOD(DIV(tile, row_tiles), column_tiles) * BN;
    const index_t split = MOD(layer, SPLITS), group = ROWS == EXTENT(OUTPUT, 1) ? 0 : DIV(layer, SPLITS);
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

    UNROLL for (int i = 0; i < TM; i++) {
        const index_t m = first_m + (i / 4 * TY + ty) * 4 + i % 4, feature = group * ROWS + m;
        if (ROWS % BM && m >= ROWS) continue;
        const float bias_value = SPLITS > 1 ? 0 : bias_of(bias, feature, params);
        UNROLL for (int j = 0; j < TN; j++) {
            const index_t n = first_n + j * TX + tx;
            if (COLUMNS % BN && n >= COLUMNS) continue;
            const float4 four = sums[i / 4 * TN + j];
            const float sum = i % 4 == 0 ? four.x : i % 4 == 1 ? four.y : i % 4 == 2 ? four.z : four.w;
            if (SPLITS > 1) partial[split * COUNT(OUTPUT) + feature * COLUMNS + n] = sum;
            else store_output(output, feature, n, finish_float(sum, bias_value, params), params);
        }
    }
}

// One work-item per output.
__kernel void merge(IN input, IN weights, IN bias, IN weights_qf, OUT output, __global const float* restrict partial, PARAMS) {
    if (get_global_id(0) >= (size_t)COUNT(OUTPUT)) return;
    const index_t i = get_global_id(0), feature = DIV(i, COLUMNS);
    float sum = partial[i];
    UNROLL for (int split = 1; split < SPLITS; split++) sum += partial[split * COUNT(OUTPUT) + i];
    store_output(output, feature, MOD(i, COLUMNS), finish_float(sum, bias_of(bias, feature, params), params), params);
}
