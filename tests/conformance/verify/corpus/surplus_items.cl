#include "common.h"

__kernel void surplus_items(__global const float *in, __global float *out)
{
    PLACE_IN_BLOCKS;
    if (!FAULT && f >= OUTPUT_FEATURE_NUM)
        return;
    out[FAULT == 2 ? OUTPUT_GET_INDEX_SAFE(b, f, y, x) : OUT] = in[IN] + 1.0f;
}
