// convolution of floats, for weights whose 16 output features lie side by side, and one group.
// A work-item computes 16 features of COLUMNS neighbouring outputs, each as one f32 fma chain over
// (c / CHANNEL_BLOCK, y, x, c % CHANNEL_BLOCK). It serves two kernels:
//
// convolution_bfyx_padded has STORED_PADDING. It tests no bounds, and reads the margin from the input's
// padding, which must hold zeros.
// convolution_fsv16 tests bounds, and can take the channels of a block of its input together.

#include "weighted.h"

#define COLUMNS 4

INLINE float16 load_features(__global const uchar* weights, index_t offset, PARAMS) {
    if (TYPE(WEIGHTS) == TYPE_F32) return ((__global const float16*)weights)[DIV(offset, 16)];
    if (TYPE(WEIGHTS) == TYPE_BF16) return as_float16(convert_uint16(((__global const ushort16*)weights)[DIV(offset, 16)]) << 16);
    return vload_half16(DIV(offset, 16), (__global const half*)weights);
}

__kernel void convolution_osv16(IN input, IN weights, IN bias, IN weights_qf, OUT output, PARAMS) {
    if (get_global_id(0) >= (size_t)ITEMS) return;
    const index_t runs = CEIL_DIV(EXTENT(OUTPUT, 3), COLUMNS), slices = CEIL_DIV(EXTENT(OUTPUT, 1), 16);
    const index_t line = DIV(get_global_id(0), runs), plane = DIV(line, EXTENT(OUTPUT, 2));
    const index_t first_x = MOD(get_global_id(0), runs) * COLUMNS, row = MOD(line, EXTENT(OUTPUT, 2));
    const index_t first_feature = MOD(plane, slices) * 16, b = DIV(plane, slices);

    // Spare lanes of the weights reach only sums that are never stored.
    float16 sums[COLUMNS] = {0, 0, 0, 0};
    for (index_t block = 0; block < EXTENT(WEIGHTS, 1); block += CHANNEL_BLOCK)
        for (index_t j = 0; j < EXTENT(WEIGHTS, 2); j++)
            for (index_t i = 0; i < EXTENT(WEIGHTS, 3); i++)
                for (index_t c = block; c < min(block + CHANNEL_BLOCK, EXTENT(WEIGHTS, 1)); c++) {
                    const float16 features = load_features(weights, AT4(WEIGHTS, first_feature, c, j, i), params);
                    const index_t y = ORIGIN(0) + row * STRIDE(0) + j * DILATION(0);
                    UNROLL for (int p = 0; p < COLUMNS; p++) {
                        // Columns past the end of the row repeat the last one, so that they stay in the buffer.
                        const index_t x = ORIGIN(1) + min(first_x + p, EXTENT(OUTPUT, 3) - 1) * STRIDE(1) + i * DILATION(1);
                        const bool is_stored = STORED_PADDING || (y >= 0 && y < EXTENT(INPUT, 2) && x >= 0 && x < EXTENT(INPUT, 3));
                        const float value = is_stored ? LOAD_REAL(INPUT, input, AT4(INPUT, b, c, y, x)) : 0;
                        sums[p] = fma(features, (float16)value, sums[p]);
                    }
                }

    UNROLL for (int p = 0; p < COLUMNS; p++) {
        float each[16];
        vstore16(sums[p], 0, each);
        for (int k = 0; k < 16 && first_feature + k < EXTENT(OUTPUT, 1) && first_x + p < EXTENT(OUTPUT, 3); k++) {
            const float result = finish_float(each[k], bias_of(bias, first_feature + k, params), params);
            STORE_REAL(OUTPUT, output, AT4(OUTPUT, b, first_feature + k, row, first_x + p), result);
        }
    }
}
