// The Winograd transforms, in f32 (F(6,3) in f64) and from left to right. One work-item per output element,
// so the fourth value of an odd last tile, which lies in the padding, is not written.

#include "clref.h"

#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define NINETIETHS(p, q, r) {p / 90.0, q / 90.0, r / 90.0}
__constant double WEIGHTS_6X3[6][3] = {
    NINETIETHS(-20, -20, -20), NINETIETHS(-20, 20, -20), NINETIETHS(1, 2, 4),
    NINETIETHS(1, -2, 4),      NINETIETHS(64, 32, 16),   NINETIETHS(64, -32, 16),
};
#endif

enum { DATA_FORWARD, DATA_INVERSE, WEIGHTS_2X3_ROWS, WEIGHTS_2X3_COLUMNS, WEIGHTS_6X3_COLUMNS };

__kernel void winograd_general(IN input, OUT output, PARAMS) {
    OWN_ELEMENT(OUTPUT, c)
    const index_t y = c[2], x = c[3];
    const bool along_row = TRANSFORM <= WEIGHTS_2X3_ROWS;
    const index_t first = TRANSFORM == DATA_FORWARD ? x / 4 * 2 : TRANSFORM == DATA_INVERSE ? x / 2 * 4 : 0;
    float t[4];
    UNROLL for (int i = 0; i < 4; i++) {
        const index_t row = along_row ? y : i, column = along_row ? first + i : y;
        const bool inside = row < EXTENT(INPUT, 2) && column < EXTENT(INPUT, 3);
        t[i] = inside ? LOAD_REAL(INPUT, input, AT4(INPUT, c[0], c[1], row, column)) : 0;
    }
    float result = 0;
    if (TRANSFORM == DATA_FORWARD) {
        result = x % 4 == 0 ? t[0] - t[2] : x % 4 == 1 ? t[1] + t[2] : x % 4 == 2 ? t[2] - t[1] : t[1] - t[3];
    } else if (TRANSFORM == DATA_INVERSE) {
        result = x % 2 == 0 ? t[0] + t[1] + t[2] : t[1] - t[2] - t[3];
    } else if (x == 0 || x == EXTENT(OUTPUT, 3) - 1) {
        result = x == 0 ? t[0] : t[2];
    } else if (TRANSFORM != WEIGHTS_6X3_COLUMNS) {
        result = 0.5f * ((x == 1 ? t[0] + t[1] : t[0] - t[1]) + t[2]);
    } else {
#if HAS_F64
        __constant double* w = WEIGHTS_6X3[x - 1];
        result = (float)(w[0] * t[0] + w[1] * t[1] + w[2] * t[2]);
#endif
    }
    STORE_REAL(OUTPUT, output, AT(OUTPUT, c), result);
}
